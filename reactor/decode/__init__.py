"""Finds the notices in a message. A *notice* says that a node is leaving, and why.

Kubernetes Events and clouds' warnings reach Kafka through *bridges*, such as an event exporter,
Knative or the OpenTelemetry Collector, and each wraps and spells them in its own way. The decoder
is not told which bridge is in use. It parses the bytes, and searches the result for shapes that it
knows. It does no I/O, and any input either gives a `Decoded` or raises `UnreadableError`.

- `message` has the `Decoder` and its search. Start reading there.
- `documents` parses the bytes, and `otlp` unpacks OpenTelemetry's log records.
- `events`, `aws`, `azure`, `logs` and `drill` each read one family of notices. Where a reader
  returns a string, that says why the value is not a notice.
- `spellings` and `times` cover the ways in which bridges write keys and times.
- `limits` bounds the work for one message, and `repeats` saves work in a flood.
- `result` has what decoding returns, and the checks on the names in a notice.

Whether a notice is fresh and about this cluster is decided later, in `leaving.accept`.
"""

from reactor.decode.drill import encode_notice
from reactor.decode.message import Decoder
from reactor.decode.result import Decoded, UnreadableError

__all__ = ["Decoded", "Decoder", "UnreadableError", "encode_notice"]
