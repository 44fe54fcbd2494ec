"""Parses mail, and extracts its hashed and numeric features."""
