"""The Helm chart, installed in the lab. Its pods never run, so the tests run their commands."""

import json
from pathlib import Path

from harness import crds
from harness.forked import run_cli
from reactor.lab.api import path_of
from reactor.lab.processes import wait_for

ROOT = Path(__file__).parents[1]
CHART = str(ROOT / "helm" / "reactor")
SAMPLES = ROOT / "examples" / "messages"
# The chart's own pods would otherwise land on the tests' nodes, and their budget would hold them.
UNSCHEDULED = {"nodeSelector": {"lab": "nowhere"}}


def install_with_kafka(lab, kinds=crds.KINDS):
    for kind in kinds:
        crds.install(lab, kind)
    return Release(lab, "reactor", {**UNSCHEDULED, "kafka": {"brokers": [lab.kafka.address]}})


def without_webhook(environment):
    """The chart's address is every interface, so a test that wants the webhook gives its own."""
    return {name: value for name, value in environment.items() if "WEBHOOK" not in name}


def succeeded(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


class Installation:
    def __init__(self, lab, name):
        self.lab, self.name, self.namespace = lab, name, name

    def pod_spec(self, suffix="", kind="Deployment"):
        item = self.lab.api.get(kind, self.namespace, self.name + suffix)
        return item["spec"]["template"]["spec"]

    def hook(self):
        return self.hooks()[0]

    def hooks(self):
        path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
        return self.lab.api.call("GET", f"{path}/{self.name}")["webhooks"]

    def token(self, account, **spec):
        path = f"{path_of('ServiceAccount', self.namespace, account)}/token"
        issued = self.lab.api.call("POST", path, {"spec": {"expirationSeconds": 7200, **spec}})
        return issued["status"]["token"]

    def command(self, suffix="", kind="Deployment", server=""):
        """The container's arguments, with its account's kubeconfig, and its environment."""
        spec = self.pod_spec(suffix, kind)
        container, account = spec["containers"][0], spec["serviceAccountName"]
        name = f"account-{account}{server.rpartition(':')[2]}"
        kubeconfig = self.lab.control_plane.write_kubeconfig(
            name, {"token": self.token(account)}, server
        )
        environment = without_webhook(
            {v["name"]: v["value"] for v in container["env"] if "value" in v}
        )
        return [*container["args"], f"--kubeconfig={kubeconfig}"], environment

    def run_hook(self):
        """Do for an uninstall under way what a kubelet would. Returns the hook's result."""
        api = self.lab.api

        def hook_pods():
            pods = (pod["metadata"] for pod in api.list("Pod", self.namespace))
            return [pod["name"] for pod in pods if "job-name" in pod["labels"]]

        [pod] = wait_for(hook_pods, "the hook's pod")
        arguments, environment = self.command("-release", "Job")
        result = run_cli(*arguments, environment=environment)
        phase = {"status": {"phase": "Failed" if result.returncode else "Succeeded"}}
        path = f"{path_of('Pod', self.namespace, pod)}/status"
        api.call("PATCH", path, phase, "application/merge-patch+json")
        return result


class Release(Installation):
    """An installation that is made here, in a namespace as strict as they come."""

    def __init__(self, lab, name, values=None, chart=CHART):
        super().__init__(lab, name)
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        lab.api.create({"kind": "Namespace", "metadata": {"name": name, "labels": labels}})
        self.notes = self.helm("install", values, chart)

    def helm(self, verb, values=None, chart=CHART):
        file = self.lab.folder / f"{self.name}-values.json"
        file.write_text(json.dumps(values or {}))
        arguments = (verb, self.name, chart, "-n", self.namespace, "-f", str(file))
        return succeeded(self.lab.control_plane.run("helm", *arguments))
