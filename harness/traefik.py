"""Traefik at its defaults, as the Ingress controller of the real nodes."""

from reactor.lab.nodes.shop import NAME, PORT
from reactor.lab.nodes.traffic import failure_on_new_connection
from reactor.lab.processes import LOOPBACK, Process, free_port, is_listening, wait_for
from reactor.lab.programs import program


class Traefik:
    """It runs in the control plane's network, from which it reaches every pod."""

    def __init__(self, cluster):
        self._api, self.port = cluster.api, free_port()
        command = [
            program("traefik"),
            f"--entrypoints.web.address={LOOPBACK}:{self.port}",
            "--providers.kubernetesingress",
            "--global.checknewversion=false",
        ]
        kubeconfig = {"KUBECONFIG": str(cluster.control_plane.kubeconfig)}
        self.process = Process(command, cluster.folder / "traefik.log", kubeconfig)
        self.process.wait_until(lambda: is_listening(self.port))

    def expose(self, shop):
        path = {"path": f"/{shop.namespace}/", "pathType": "Prefix", "backend": backend()}
        metadata = {"name": NAME, "namespace": shop.namespace}
        spec = {"rules": [{"http": {"paths": [path]}}]}
        self._api.create({"kind": "Ingress", "metadata": metadata, "spec": spec})
        wait_for(lambda: not self.request(shop), "Traefik to find the server")

    def request(self, shop, path=""):
        """Why one request failed, or nothing if it did not."""
        return failure_on_new_connection(LOOPBACK, self.port, f"/{shop.namespace}/{path}")


def backend():
    return {"service": {"name": NAME, "port": {"number": PORT}}}
