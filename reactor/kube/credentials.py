"""Finding the cluster the way kubectl does, and keeping the token current."""

import asyncio
import os
import time
from pathlib import Path

from kubernetes_asyncio import config
from kubernetes_asyncio.client import Configuration

from reactor.config import KubeSettings
from reactor.kube import kubeconfig
from reactor.kube.errors import UnavailableError
from reactor.model.errors import ReactorError
from reactor.model.text import printable

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
TOKEN_LIFE = 300.0
_PLUGIN_TIMEOUT = 30.0


class Credentials:
    def __init__(self, settings: KubeSettings) -> None:
        self._settings = settings
        self._renewal: asyncio.Task[str] | None = None
        self._loaded_at = 0.0
        self.configuration = Configuration()
        self.context_namespace: str | None = None
        self.pod_namespace: str | None = None
        self.impersonation: kubeconfig.Headers = ()

    async def load(self) -> None:
        configuration = Configuration()
        given = self._settings.kubeconfig or os.environ.get("KUBECONFIG")
        path = given or str(Path.home() / ".kube" / "config")
        exists = any(os.path.isfile(part) for part in path.split(os.pathsep))
        in_pod = not given and not exists and "KUBERNETES_SERVICE_HOST" in os.environ
        if not exists and not in_pod:
            raise ReactorError(f"there is no kubeconfig at {path}; name one with --kubeconfig")
        try:
            if in_pod:
                config.load_incluster_config(configuration, try_refresh_token=False)
                self.pod_namespace = _POD_NAMESPACE.read_text().strip()
            else:
                async with asyncio.timeout(_PLUGIN_TIMEOUT):
                    context = await kubeconfig.load(path, self._settings.context, configuration)
                self.context_namespace, self.impersonation = context
        except Exception as error:  # the loader lets through whatever a bad file provokes
            source = "the pod's service account" if in_pod else f"the kubeconfig {path}"
            raise ReactorError(
                f"cannot use {source}: {_describe(error)}; check --kubeconfig and --context"
            ) from None
        self.configuration, self._loaded_at = configuration, time.monotonic()

    async def authorization(self, rejected: str | None = None) -> str:
        """The header's value, read afresh if it is the one just rejected.

        One that is merely old is renewed in the background: a slow plugin must not hold up the
        Lease, and the old token may well still work.
        """
        is_rejected = rejected == self._header()
        is_old = time.monotonic() - self._loaded_at > TOKEN_LIFE
        if (is_rejected or is_old) and (self._renewal is None or self._renewal.done()):
            self._renewal = asyncio.create_task(self._renew())
        # Shielded, so that a caller who gives up does not end the plugin for all the others.
        if is_rejected and self._renewal and (problem := await asyncio.shield(self._renewal)):
            raise UnavailableError(problem)
        return self._header()

    async def _renew(self) -> str:
        """Says what went wrong, if anything did."""
        try:
            await self.load()
        except ReactorError as error:
            self._loaded_at = time.monotonic()
            return str(error)
        return ""

    def _header(self) -> str:
        return str(self.configuration.api_key.get("BearerToken", "")).strip()


def _describe(error: Exception) -> str:
    if isinstance(error, config.ConfigException | OSError):
        return printable(str(error) or "its credential plugin timed out", 1500)
    # A YAML error quotes the line at fault, which may hold a token.
    return "it is not a valid kubeconfig"
