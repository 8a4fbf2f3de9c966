"""Faults that the tests and the soak share."""

import json
import secrets

from reactor.lab.api import Api, ApiRefusalError


def lose_the_reply(request):
    request.forward().read()
    request.hang_up()


WRITE_FAULTS = {
    "lost reply": lose_the_reply,
    "409": lambda request: request.refuse(409),
    "429": lambda request: request.refuse(429, Retry_After=1),
    "500": lambda request: request.refuse(500),
    "503": lambda request: request.answer(503, b"<html>upstream connect error</html>"),
}
# By the words in which reactor reports them.
TAMPERINGS = {
    "edited": lambda text: text.replace('"baseline":1', '"baseline":0'),
    "not a record": lambda text: text[:40],
    "unknown format version": lambda text: text.replace('"v":3', '"v":9'),
}


def end_watch_with_410(request):
    gone = {"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old"}}
    request.answer(200, json.dumps(gone).encode() + b"\n")


def forbid(world, resource, unless):
    """A real admission policy. Returns a function that lifts it."""
    version, name = "admissionregistration.k8s.io/v1", f"frozen-{secrets.token_hex(4)}"
    rule = {
        "apiGroups": ["*"],
        "apiVersions": ["*"],
        "operations": ["UPDATE"],
        "resources": [resource],
    }
    spec = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": unless, "message": "frozen"}],
    }
    spec["matchConditions"] = [
        {
            "name": "ours",
            "expression": f"request.name.startsWith('{world.namespace}') || "
            f"request.?namespace.orValue('') == '{world.namespace}'",
        }
    ]
    world.create("ValidatingAdmissionPolicy", name, False, apiVersion=version, spec=spec)
    binding = {"policyName": name, "validationActions": ["Deny"]}
    world.create("ValidatingAdmissionPolicyBinding", name, False, apiVersion=version, spec=binding)
    path = f"/apis/{version}/validatingadmissionpolicybindings/{name}"
    return lambda: world.api.call("DELETE", path)


def until_denied(world, path, body):
    def is_denied():
        try:
            world.api.call("PATCH", f"{path}?dryRun=All", body, "application/merge-patch+json")
        except ApiRefusalError as refusal:
            return "frozen" in str(refusal)
        return False

    world.until(is_denied, "the policy to take effect")


class RotatingToken:
    """The chart's account, with its token in a file. Each is bound to a Secret, to be revoked."""

    def __init__(self, world, server=""):
        self._world, self._file = world, world.lab.folder / f"{world.namespace}.token"
        user = {"tokenFile": str(self._file)}
        self.kubeconfig = world.lab.control_plane.write_kubeconfig(world.namespace, user, server)
        self._issue()

    def _issue(self):
        world, self._anchor = self._world, f"anchor-{secrets.token_hex(4)}"
        meta = world.create("Secret", self._anchor, metadata={"namespace": "reactor"})["metadata"]
        bound = {"kind": "Secret", "apiVersion": "v1", "name": self._anchor, "uid": meta["uid"]}
        self._token = world.release.token("reactor", boundObjectRef=bound)
        fresh = self._file.with_suffix(".new")
        fresh.write_text(self._token + "\n")
        fresh.replace(self._file)

    def rotate(self):
        """Returns once the API server refuses the old token."""
        lab, anchor = self._world.lab, self._anchor
        old = Api(lab.control_plane.url, lab.authority.certificate, self._token)
        self._issue()
        lab.api.delete("Secret", "reactor", anchor)
        self._world.until(lambda: not old.is_ready(), "the old token to be refused")
