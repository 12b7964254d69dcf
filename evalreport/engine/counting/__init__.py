"""Goes through the rows and adds up the tallies, in memory, as a stream or on Dask."""
