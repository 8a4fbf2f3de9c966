"""reactor's webhook on the lab. The API server is given a loopback address, never a Service."""

import base64
import secrets
from functools import cached_property
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric import rsa

from reactor.lab.api import ApiRefusalError, Json, path_of
from reactor.lab.certificates import Authority
from reactor.lab.lab import Lab
from reactor.lab.processes import LOOPBACK, free_port, wait_for
from reactor.model import names

_VERSION = "admissionregistration.k8s.io/v1"
_KIND = "ValidatingWebhookConfiguration"
_HOOK = {
    "admissionReviewVersions": ["v1"],
    "rules": [
        {
            "apiGroups": [""],
            "apiVersions": ["v1"],
            "operations": ["CREATE"],
            "resources": ["pods/eviction"],
        }
    ],
    "failurePolicy": "Ignore",
    "sideEffects": "NoneOnDryRun",
}


def webhook_configuration(
    name: str, url: str, authority: Authority, hook: Json | None = None
) -> Json:
    """Return the object that has the API server ask this URL about every eviction."""
    address = {
        "url": url,
        "caBundle": base64.b64encode(authority.certificate.read_bytes()).decode(),
    }
    hooks = [(hook or _HOOK) | {"name": _entry_name(name), "clientConfig": address}]
    return {"apiVersion": _VERSION, "kind": _KIND, "metadata": {"name": name}, "webhooks": hooks}


def _entry_name(name: str) -> str:
    return f"{name}.reactor.internal"


class Registration:
    def __init__(self, lab: Lab, name: str) -> None:
        self._lab, self._name, self.port = lab, name, free_port()
        self.entry_name = _entry_name(name)  # the API server counts its failures by this
        self.token_file = lab.folder / f"webhook-{name}.token"
        self.token_file.write_text(secrets.token_hex(16))
        self.url = f"https://{LOOPBACK}:{self.port}/evictions/{self.token_file.read_text()}"

    @cached_property
    def files(self) -> tuple[Path, Path]:
        """The key is of the kind that Helm makes, whose handshakes cost the most."""
        key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
        return self._lab.authority.issue(f"webhook-{self._name}", key=key)

    def flags(self, port: int = 0) -> list[str]:
        certificate, key = self.files
        return [
            f"--webhook-address={LOOPBACK}:{port or self.port}",
            f"--webhook-cert-file={certificate}",
            f"--webhook-key-file={key}",
            f"--webhook-token-file={self.token_file}",
        ]

    def register(self, hook: Json | None = None) -> None:
        """With the rules of `hook`, such as the chart's."""
        authority = self._lab.authority
        self._lab.api.create(webhook_configuration(self._name, self.url, authority, hook))

    def remove(self) -> None:
        self._lab.api.call("DELETE", path_of(_KIND, "", self._name, _VERSION))

    def is_reached(self, namespace: str) -> bool:
        metadata = {"name": "probe", "annotations": {names.EVICTION_SENDER: names.PROBE}}
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
        try:
            path = f"{path_of('Pod', namespace, 'probe')}/eviction?dryRun=All"
            self._lab.api.call("POST", path, eviction)
        except ApiRefusalError as refusal:
            return refusal.status == 429
        return False

    def wait(self, namespace: str = "default") -> None:
        wait_for(lambda: self.is_reached(namespace), "the API server to reach the webhook")
