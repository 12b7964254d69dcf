"""The report page. Importing its modules does not load altair, which waits until a chart is built."""
