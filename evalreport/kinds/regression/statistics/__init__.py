"""What is counted of amounts and their errors."""
