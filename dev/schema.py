"""Prints the events' JSON Schema: `python -m dev.schema > docs/event.schema.json`."""

import json

import msgspec

from streamnb.events import Event

if __name__ == "__main__":
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    print(json.dumps(dialect | msgspec.json.schema(Event), indent=2))
