"""The report page. Importing its modules loads neither altair nor Jinja until something is drawn."""
