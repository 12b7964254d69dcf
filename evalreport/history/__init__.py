"""What outlasts one run: the saved runs, the published site, alerts and job definitions."""
