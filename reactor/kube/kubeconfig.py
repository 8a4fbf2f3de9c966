"""Reads kubeconfigs by kubectl's rules, where those of kubernetes-asyncio differ."""

import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from kubernetes_asyncio.client import Configuration
from kubernetes_asyncio.config import ConfigException
from kubernetes_asyncio.config.kube_config import KubeConfigLoader, KubeConfigMerger

from reactor.kinds.resource import Json

Headers = tuple[tuple[str, str], ...]


class Context(NamedTuple):
    namespace: str | None
    impersonation: Headers


async def load(paths: str, context: str | None, configuration: Configuration) -> Context:
    usable = os.pathsep.join(filter(_has_content, paths.split(os.pathsep)))
    if not usable:
        raise ConfigException("it is empty")
    files = KubeConfigMerger(usable)
    # Of several files, the first that sets a value wins.
    chosen = (content.get("current-context") for content in files.config_files.values())
    users: dict[str, tuple[Json, Path]] = {}
    for path, content in files.config_files.items():
        for entry in content.get("users") or ():
            users.setdefault(entry["name"], (entry.get("user") or {}, Path(path).parent))
    loader = KubeConfigLoader(
        files.config,
        context or next(filter(None, chosen), None),
        config_base_path=None,
        config_persister=lambda _: files.save_changes(),  # of a refreshed OIDC token
    )
    current = (loader.current_context or {})["context"]
    user, folder = users.get(current.get("user"), ({}, Path()))
    plugin = user.get("exec") or {}
    # As in a shell, a bare name is looked up in the PATH.
    if os.sep in plugin.get("command", ""):
        plugin["command"] = str(folder.absolute() / plugin["command"])
    await loader.load_and_set(configuration)
    return Context(current.get("namespace"), _impersonation(user))


def _has_content(path: str) -> bool:
    file = Path(path).expanduser()
    return file.is_file() and file.stat().st_size > 0


def _impersonation(user: Json) -> Headers:
    headers = [("Impersonate-User", user.get("as")), ("Impersonate-Uid", user.get("as-uid"))]
    headers += (("Impersonate-Group", group) for group in user.get("as-groups") or ())
    for key, values in (user.get("as-user-extra") or {}).items():
        headers += ((f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values)
    return tuple((name, value) for name, value in headers if value)
