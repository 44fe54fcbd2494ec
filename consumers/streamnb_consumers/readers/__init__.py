"""Readers: from files, directories and pipes to batches of source records."""
