"""The rows that a task uses: what it requires of each, and the scan that checks them."""
