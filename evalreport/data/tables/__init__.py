"""The only code that opens users' tables: files, databases and frames."""

from evalreport.data.tables.cells import dates
from evalreport.data.tables.cells.numbers import wide_integers
from evalreport.data.tables.opening import frame_table, open_table
from evalreport.data.tables.reader import ROW_NUMBER, is_flat
from evalreport.data.tables.table import Table

__all__ = ["ROW_NUMBER", "Table", "dates", "frame_table", "is_flat", "open_table", "wide_integers"]
