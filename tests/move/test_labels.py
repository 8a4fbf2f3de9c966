import pytest

from reactor.causes import enabled_causes
from reactor.kinds.quantity import quantity
from reactor.model.durations import format_duration, parse_duration
from reactor.model.notices import Cause
from reactor.model.policy import Policy, resolve


def policy(workload=None, namespace=None, defaults=None):
    def pairs(labels):
        return tuple((f"reactor/{key}", value) for key, value in (labels or {}).items())

    return resolve(defaults or Policy(), pairs(namespace), pairs(workload))


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("45", 45),
        ("45s", 45),
        ("2m15s", 135),
        ("1h", 3600),
        ("0", 0),
        (" 1.5M ", 90),
        ("500ms", 0.5),
    ],
)
def test_durations_are_read(text, seconds):
    assert parse_duration(text) == seconds
    assert parse_duration(format_duration(seconds)) == seconds


@pytest.mark.parametrize(
    "text", ["", "soon", "-5s", "1d", "1e3", "inf", "٤٥", "5 m", "m", "9999h", "9" * 5000]
)
def test_other_text_is_refused_with_the_fix(text):
    with pytest.raises(ValueError, match=r"write it like|the limit is"):
        parse_duration(text)


def test_the_workload_wins_then_the_namespace_then_the_service():
    result = policy(
        {"timeout": "1m", "on-drift": "true"},
        {"timeout": "2m", "pdb": "true", "on-drift": "false", "on-cordon": "false"},
        Policy(timeout=180, scale_down_after=9),
    )
    assert (result.timeout, result.pdb, result.scale_down_after) == (60, True, 9)
    assert set(Cause) - enabled_causes(result) == {Cause.CORDON, Cause.REBALANCE, Cause.WAVE}


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("enabled", "yes"),
        ("timeout", "0"),
        ("up-to-replicas", "0"),
        ("up-to-replicas", "²"),
        ("method", "evict"),
        ("on-spot", "true"),
        ("timeout", "\x1b[2J\n"),
    ],
)
def test_a_bad_label_changes_nothing_and_is_named_as_text(key, value):
    result = policy({key: value}, {"timeout": "2m"})
    [problem] = result.problems
    assert problem.message.startswith(f"reactor/{key}: ")
    assert problem.message.isprintable()
    assert result == Policy(timeout=120, labelled=frozenset({"timeout"}), problems=(problem,))


@pytest.mark.parametrize(
    ("text", "thousandths"),
    [("100m", 100), ("2", 2000), ("1Ki", 1024000), ("1.5k", 1.5e6), ("1e3", 1e6), ("500u", 0.5)],
)
def test_quantities_are_read(text, thousandths):
    assert quantity(text) == thousandths
