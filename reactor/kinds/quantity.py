"""Resource quantities, for which kubernetes-asyncio has no parser."""

from decimal import Decimal
from functools import lru_cache

from reactor.scheduling.resources import THOUSANDTHS

_DECIMAL = {"n": -3, "u": -2, "m": -1, "k": 1, "M": 2, "G": 3, "T": 4, "P": 5, "E": 6}
_BINARY = {"Ki": 1, "Mi": 2, "Gi": 3, "Ti": 4, "Pi": 5, "Ei": 6}


@lru_cache(maxsize=1024)
def quantity(text: str) -> float:
    """Parse a quantity such as `250m` or `1Gi`, and return it in thousandths.

    That unit keeps sums and differences of CPU amounts exact.
    """
    if text[-2:] in _BINARY:
        return float(Decimal(text[:-2]) * 1024 ** _BINARY[text[-2:]] * THOUSANDTHS)
    if text[-1] in _DECIMAL:
        return float(Decimal(text[:-1]) * Decimal(1000) ** (_DECIMAL[text[-1]] + 1))
    return float(Decimal(text) * THOUSANDTHS)


def quantity_text(resource: str, thousandths: float) -> str:
    """Return an amount as Kubernetes writes it, such as `250m`, `2` or `512Mi`."""
    whole, rest = divmod(round(thousandths), THOUSANDTHS)
    if rest:
        return f"{round(thousandths)}m"
    is_in_bytes = resource.startswith(("memory", "ephemeral-storage", "hugepages-"))
    return f"{whole // 2**20}Mi" if is_in_bytes and whole % 2**20 == 0 else str(whole)
