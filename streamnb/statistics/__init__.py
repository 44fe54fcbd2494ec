"""Weighted sums over rows of numbers, which can be added, subtracted, merged and serialized."""
