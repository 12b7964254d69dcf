"""From judgments and runs, in the forms that tools write, to one row for each query."""
