"""Progressive validation of models, with its metrics and its report."""
