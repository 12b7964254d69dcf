"""What is published around a report: trends, lists of runs and reports, badges and summaries."""
