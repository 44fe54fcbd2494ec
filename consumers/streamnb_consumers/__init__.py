"""All input and output: readers, decoders, replay, evaluation, the Kafka worker and the command line."""
