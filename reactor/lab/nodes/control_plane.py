"""A control plane as real nodes need it: every controller, and the default admission plugins."""

from reactor.lab.control_plane import ControlPlane
from reactor.lab.nodes import network


class FullControlPlane(ControlPlane):
    address = network.address(network.CONTROL)
    other_addresses = (network.API_SERVICE,)

    def _api_server_flags(self) -> list[str]:
        return [
            f"--service-cluster-ip-range={network.SERVICES}",
            "--kubelet-preferred-address-types=InternalIP",
        ]

    def _controller_flags(self) -> list[str]:
        return [
            f"--root-ca-file={self.authority.certificate}",
            f"--service-account-private-key-file={self._folder}/service-accounts.key",
        ]
