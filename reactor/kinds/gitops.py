"""Whether Argo CD or Flux has a field in Git, and so would put it back."""

import orjson

from reactor.kinds.resource import Json, annotations_of, managers_of

_MANAGERS = (
    "argocd-controller",
    "argocd-application-controller",
    "kustomize-controller",
    "helm-controller",
)
_ARGO_CD_TRACKS = "argocd.argoproj.io/tracking-id"
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def declared_by(raw: Json, *fields: str) -> str:
    """Return the GitOps tool that declares any of these fields of the spec, or an empty string.

    The tool is named as its field manager is.
    """
    annotations = annotations_of(raw)
    writers = (entry.get("manager") for entry in raw["metadata"].get("managedFields") or ())
    tools = [name for name in writers if name in _MANAGERS]
    tools += [_MANAGERS[0]] * (_ARGO_CD_TRACKS in annotations)
    if not tools:
        return ""
    # With client-side apply, managedFields mislead: the tool also owns the defaults that the server
    # filled in, and it loses a field to the next writer. What it last applied is better evidence.
    if tools[0].startswith("argocd") and (applied := _applied_spec(annotations)) is not None:
        return str(tools[0]) if any(applied.get(field) is not None for field in fields) else ""
    return next((name for name in managers_of(raw, *fields) if name in _MANAGERS), "")


def _applied_spec(annotations: dict[str, str]) -> Json | None:
    """Return the spec of the last client-side apply, or None if that is missing or unreadable."""
    try:
        return dict(orjson.loads(annotations[_LAST_APPLIED])["spec"])
    except (KeyError, TypeError, ValueError):
        return None
