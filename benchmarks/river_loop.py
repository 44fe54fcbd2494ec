"""A minimal kafka-python loop around river: the baseline of `benchmarks.worker`.

It uses the same MIME parser as streamnb, and has no ledger and no transactions.
"""

import base64
import json
import sys

from fast_mail_parser import ParseError, parse_email
from kafka import KafkaConsumer, KafkaProducer
from river import feature_extraction, naive_bayes


def extract_text(event: dict[str, str]) -> str:
    raw = event["raw"].encode() if "raw" in event else base64.b64decode(event["raw_base64"])
    try:
        mail = parse_email(raw)
    except ParseError:
        return raw.decode("latin-1")
    return "\n".join([mail.subject, *mail.text_plain, *mail.text_html])


def main(bootstrap_servers: str, input_topic: str, output_topic: str) -> None:
    vectorizer, model = feature_extraction.BagOfWords(), naive_bayes.MultinomialNB()
    consumer = KafkaConsumer(
        input_topic,
        bootstrap_servers=bootstrap_servers,
        group_id=output_topic,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
    )
    producer = KafkaProducer(bootstrap_servers=bootstrap_servers)
    for record in consumer:
        event = json.loads(record.value)
        x = vectorizer.transform_one(extract_text(event))
        prediction = {"id": event["id"], "probabilities": model.predict_proba_one(x)}
        producer.send(output_topic, json.dumps(prediction).encode(), record.key)
        model.learn_one(x, event["label"])


if __name__ == "__main__":
    main(*sys.argv[1:])
