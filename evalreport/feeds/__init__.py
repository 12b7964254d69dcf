"""Turns a dataset and its models into batches. `TaskKind` is where each kind of task joins in."""
