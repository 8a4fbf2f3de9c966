"""A registry with one image, for the real nodes. It is as slow as a test makes it."""

import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from reactor.lab.nodes import supplies
from reactor.lab.nodes.node import REGISTRY

_OCI = "application/vnd.oci.image"


def _digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


class Registry:
    """The image is the lab's base system, with a configuration that no node has yet."""

    image = f"{REGISTRY}/database:1"

    def __init__(self, cluster):
        self.delay = 0  # the seconds that a pull takes
        self.served_at = []  # when each pull ended
        layer = supplies.base_system().read_bytes()
        system = {"architecture": cluster.api.list("Node")[0]["status"]["nodeInfo"]["architecture"]}
        settings = {"Env": [f"PATH={supplies.SEARCH_PATH}"], "Labels": {"lab": "registry"}}
        files = {"type": "layers", "diff_ids": [_digest(layer)]}
        config = json.dumps(system | {"os": "linux", "config": settings, "rootfs": files}).encode()
        manifest = {
            "schemaVersion": 2,
            "mediaType": f"{_OCI}.manifest.v1+json",
            "config": self._describe("config.v1+json", config),
            "layers": [self._describe("layer.v1.tar", layer)],
        }
        self._manifest, self._config = json.dumps(manifest).encode(), config
        self._blobs = {_digest(data): data for data in (layer, config)}
        host, _, port = REGISTRY.partition(":")
        self._server = ThreadingHTTPServer((host, int(port)), self._handler())

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def _describe(self, kind, data):
        return {"mediaType": f"{_OCI}.{kind}", "digest": _digest(data), "size": len(data)}

    def _content(self, path):
        data = self._blobs.get(path.partition("?")[0].rpartition("/")[2], self._manifest)
        if data is self._config:
            time.sleep(self.delay)
            self.served_at.append(time.time())
        return data

    def _handler(self):
        content = self._content

        class Handler(BaseHTTPRequestHandler):
            def do_HEAD(self):
                data = content(self.path)
                self.send_response_only(200)
                self.send_header("Content-Type", f"{_OCI}.manifest.v1+json")
                self.send_header("Content-Length", str(len(data)))
                self.send_header("Docker-Content-Digest", _digest(data))
                self.end_headers()
                return data

            def do_GET(self):
                self.wfile.write(self.do_HEAD())

        return Handler
