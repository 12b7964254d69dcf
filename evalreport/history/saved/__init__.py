"""A report's folder on disk: its runs, their index and the baseline."""
