"""Faults that the tests and the soak share."""

import json
import secrets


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
