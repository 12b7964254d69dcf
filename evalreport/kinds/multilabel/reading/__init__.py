"""From columns to a matrix of rows by labels."""
