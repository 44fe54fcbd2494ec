"""Plain values, structs and numpy arrays as checksummed, compressed MessagePack. Decoding runs no code."""

import io
from typing import Any, TypeVar

import msgspec
import numpy as np
import zstandard

from streamnb.errors import BadInput, StreamnbError
from streamnb.storage.formats import ARRAY_EXTENSION_TYPE

T = TypeVar("T")


class CorruptStateError(StreamnbError):
    def __init__(self, cause: object) -> None:
        super().__init__(f"the stored state is damaged ({cause}); restore it from a backup")


def serialize(value: object) -> bytes:
    encoded = msgspec.msgpack.encode(value, enc_hook=_encode_numpy_value)
    return zstandard.ZstdCompressor(level=1, write_checksum=True).compress(encoded)


def deserialize(data: bytes) -> Any:
    try:
        return msgspec.msgpack.decode(zstandard.decompress(data), ext_hook=_decode_array)
    except (zstandard.ZstdError, ValueError) as error:
        raise CorruptStateError(error) from None


def convert_stored_value(value: object, value_type: type[T]) -> T:
    """Validate a deserialized value. A missing key is an error, unless `value_type` has a default for it."""
    try:
        return msgspec.convert(value, value_type)
    except msgspec.ValidationError as error:
        raise CorruptStateError(error) from None


def _encode_numpy_value(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray):
        raise BadInput(f"a {type(value).__name__} cannot be stored; name classes and features by strings or numbers")
    file = io.BytesIO()
    np.save(file, value, allow_pickle=False)
    return msgspec.msgpack.Ext(ARRAY_EXTENSION_TYPE, file.getvalue())


def _decode_array(_code: int, data: memoryview) -> object:
    return np.load(io.BytesIO(data), allow_pickle=False)
