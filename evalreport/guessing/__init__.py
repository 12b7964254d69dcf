"""What the kinds of task need to guess a first config from a table: its fields, and how they behave."""
