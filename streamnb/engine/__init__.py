"""The engine: applies batches of events to a model and its ledger."""
