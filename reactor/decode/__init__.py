"""Bytes to notices. Pure: any input gives a `Decoded`, or raises `UnreadableError`."""

from reactor.decode.drill import encode_notice
from reactor.decode.message import Decoder
from reactor.decode.result import Decoded, UnreadableError

__all__ = ["Decoded", "Decoder", "UnreadableError", "encode_notice"]
