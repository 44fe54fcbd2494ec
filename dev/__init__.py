"""Development tools: a local Kafka broker, a chaos test, and generators of samples and schemas."""
