"""Decoders: from a source record to an event."""
