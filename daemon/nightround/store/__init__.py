"""The SQLite database: its schema, its migrations and what may be written."""
