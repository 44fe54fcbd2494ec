"""MailFilter, the default model."""
