"""Where rows are kept: local files, remote stores, Delta tables, databases and frames."""
