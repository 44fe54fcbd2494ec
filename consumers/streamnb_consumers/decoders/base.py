"""The interface that each record format implements."""

from collections.abc import Mapping
from typing import Protocol

from streamnb.events import Event
from streamnb_consumers.records import SourceRecord


class Decoder(Protocol):
    """Reads the records of one RecordFormat. `dispatch` handles a record's `rejection` and `label`."""

    def decode_event(self, record: SourceRecord) -> Event:
        """The record's event, or BadInput. The record may keep it, so callers must not modify it."""
        ...

    def get_time(self, record: SourceRecord) -> float | None:
        """The event's time in Unix seconds, if it has a valid one. The rest of the record is not validated."""
        ...

    def get_json_fields(self, record: SourceRecord, event: Event) -> Mapping[str, object]:
        """The JSON keys and values of `event`, which was decoded from `record`, in published order."""
        ...
