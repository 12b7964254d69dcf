"""The metrics of ranked lists."""
