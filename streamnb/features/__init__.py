"""Feature extraction: from an event to the bytes that a model reads and the ledger stores."""
