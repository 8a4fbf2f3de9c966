"""Coverage-guided fuzzing of the parsers: make fuzz ARGS=-max_total_time=600."""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from reactor.model import codec
from reactor.model.codec import Damaged


def check_message(data):
    from reactor.decode import Decoder, UnreadableError
    from reactor.model.text import timestamp

    try:
        decoded = Decoder().decode(data)
    except UnreadableError as error:
        texts = [str(error)]
    else:
        assert decoded.notices or decoded.ignored
        texts = [*decoded.ignored, str(decoded.unreadable)]
        for notice in decoded.notices:
            assert not set(notice.subject.name) & set("/?%# ")
            times = (notice.time, notice.deadline, notice.starts)
            texts += [
                notice.subject.name,
                notice.source,
                notice.cluster,
                *(timestamp(t) for t in times if t),
            ]
    assert all(text.isprintable() for text in texts)


def check_text(text):
    from reactor.model import records
    from reactor.model.durations import LONGEST, parse_duration
    from reactor.model.policy import LABELS, Policy, resolve

    with suppress(ValueError):
        assert 0 <= parse_duration(text) <= LONGEST
    labels = tuple((f"reactor/{name}", text) for name in (*LABELS, text))
    assert all(p.message.isprintable() for p in resolve.__wrapped__(Policy(), (), labels).problems)
    assert isinstance(codec.decode(records.MoveRecord, text), records.MoveRecord | Damaged)


def check(data):
    check_message(data)
    if len(data) < 200:
        check_text(data.decode(errors="replace"))


def main():
    import atheris

    with atheris.instrument_imports(include=["reactor"]):
        check(b"{}")  # its imports are what coverage is measured on

    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(("2m15s", "true", '{"v":1,"sum":"0"}')):
            Path(corpus, str(number)).write_text(seed)
        limits = ["-max_total_time=120", "-timeout=2", "-rss_limit_mb=512", "-max_len=8192"]
        samples = str(Path(__file__).parents[1] / "examples" / "messages")
        atheris.Setup([sys.argv[0], *limits, *sys.argv[1:], corpus, samples], check)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
