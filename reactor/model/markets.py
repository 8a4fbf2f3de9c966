"""A spot *market* is one instance type in one zone. Its name is as in "m5.large in eu-west-1a"."""

from collections.abc import Iterable

from reactor.model.names import INSTANCE_TYPE_LABEL, ZONE_LABEL
from reactor.model.placement import Selector

_SEPARATOR = " in "  # no label value has a space


def market_name(instance_type: str, zone: str) -> str:
    """Return the market's name. A region that has no zones counts as one zone."""
    return f"{instance_type}{_SEPARATOR}{zone}" if zone else instance_type


def outside_markets(markets: Iterable[str]) -> tuple[Selector, ...]:
    """Return two node selectors, either of which keeps a pod out of all these markets.

    One asks for another instance type, and the other for another zone.
    """
    parts = [market.partition(_SEPARATOR) for market in markets]
    types, zones = (tuple(sorted({part[side] for part in parts})) for side in (0, 2))
    other_type = Selector(expressions=((INSTANCE_TYPE_LABEL, "NotIn", types),))
    other_zone = Selector(expressions=((ZONE_LABEL, "NotIn", zones),))
    return (other_type, other_zone) if all(zones) else (other_type,)
