"""Asks the API server whether it reaches reactor's webhook."""

from reactor.kube.client import Client
from reactor.kube.errors import ApiError, NotFoundError
from reactor.kube.writes import post_eviction
from reactor.model import names
from reactor.model.objects import Key

_NO_SUCH_POD = "reactor-webhook-probe"


async def reaches_webhook(client: Client, namespace: str) -> bool | None:
    """A dry-run eviction, which the webhook sees before the pod is looked up. None: cannot tell."""
    try:
        await post_eviction(client, Key("Pod", namespace, _NO_SUCH_POD), names.PROBE, None)
    except NotFoundError:
        return False
    except ApiError as error:
        return True if names.PROBE_ANSWER in str(error) else None
    return False
