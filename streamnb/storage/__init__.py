"""The file format: stored names, serialization and the SQLite database."""
