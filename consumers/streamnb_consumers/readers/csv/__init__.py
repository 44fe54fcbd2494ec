"""CSV and TSV: an event for each row."""
