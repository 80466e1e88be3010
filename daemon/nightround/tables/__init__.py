"""The one reader of tables: CSV as spreadsheets save it and as people type it."""

from nightround.tables.csv_file import read_table
from nightround.tables.numerals import is_missing
from nightround.tables.table import TextTable, fold

__all__ = ["TextTable", "fold", "is_missing", "read_table"]
