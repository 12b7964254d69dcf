"""The rows that a task uses: what it needs of each, the scan that checks them, and their encoding."""
