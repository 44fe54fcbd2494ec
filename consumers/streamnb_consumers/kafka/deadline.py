"""Bounds a wait for Kafka, and cancels it on shutdown."""

import time
from threading import Event

from kafka import errors

PROGRESS_TIMEOUT_SECONDS = 60


class StopRequested(Exception):
    """A wait was cancelled because the process is shutting down."""


class ProgressDeadline:
    """Expires PROGRESS_TIMEOUT_SECONDS after its creation or its last reset."""

    def __init__(self, stop_event: Event) -> None:
        self._stop_event = stop_event
        self.reset_deadline()

    def reset_deadline(self) -> None:
        self._expires_at = time.monotonic() + PROGRESS_TIMEOUT_SECONDS

    def check_deadline(self, cause: str, remedy: str) -> None:
        """Raise StopRequested or KafkaTimeoutError if the wait must end."""
        if self._stop_event.is_set():
            raise StopRequested
        if time.monotonic() > self._expires_at:
            raise errors.KafkaTimeoutError(f"{cause} in {PROGRESS_TIMEOUT_SECONDS} s; {remedy}")
