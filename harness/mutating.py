"""Somebody else's mutating admission webhook, on loopback."""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from reactor.lab.processes import LOOPBACK

VERSION = "admissionregistration.k8s.io/v1"


def mutate(world, resource, patch_for, probe):
    """`patch_for(object)` gives a JSON patch. Returns once a dry run on `probe` has reached it."""
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            calls.append(request["uid"])
            patch = base64.b64encode(json.dumps(patch_for(request["object"])).encode()).decode()
            answer = {"uid": request["uid"], "allowed": True}
            review["response"] = answer | {"patchType": "JSONPatch", "patch": patch}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review).encode())

        def log_message(self, *_):
            pass

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*world.lab.authority.issue(world.namespace))
    server = ThreadingHTTPServer((LOOPBACK, 0), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
    authority = base64.b64encode(world.lab.authority.certificate.read_bytes()).decode()
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["UPDATE"]}
    webhook = {
        "name": "neighbour.example.com",
        "clientConfig": {"url": f"https://{LOOPBACK}:{server.server_port}", "caBundle": authority},
        "rules": [rule | {"resources": [resource]}],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
    }
    kind = "MutatingWebhookConfiguration"
    world.create(kind, world.namespace, False, apiVersion=VERSION, webhooks=[webhook])
    path = f"/apis/{VERSION}/mutatingwebhookconfigurations/{world.namespace}"
    world.cleanups += [server.server_close, server.shutdown, lambda: world.api.call("DELETE", path)]

    def is_called():
        world.api.call("PATCH", f"{probe}?dryRun=All", {}, "application/merge-patch+json")
        return calls

    world.until(is_called, "the webhook to take effect")
