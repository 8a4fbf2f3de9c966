"""Bytes to notices. Pure: any input gives a `Decoded`, or raises `UnreadableError`."""

from reactor.decode.message import Decoder, encode_notice
from reactor.decode.result import Decoded, UnreadableError

__all__ = ["Decoded", "Decoder", "UnreadableError", "encode_notice"]
