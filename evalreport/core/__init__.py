"""What passes between the stages: a task, and its rows in batches."""
