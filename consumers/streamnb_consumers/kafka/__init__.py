"""The Kafka publisher and worker, and the state that a group of workers stores in Kafka."""
