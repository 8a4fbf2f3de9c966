"""The controller of Argo Rollouts."""

from harness.neighbours.folder import ARGO_ROLLOUTS
from reactor.lab.history import History
from reactor.lab.processes import free_port, is_listening


class ArgoRollouts:
    def __init__(self, lab):
        lab.api.create({"kind": "Namespace", "metadata": {"name": "argo-rollouts"}})
        lab.feed("Rollout").subscribers.append(lab.history.see_workload)
        health = free_port()
        command = [
            ARGO_ROLLOUTS.program,
            f"--kubeconfig={lab.control_plane.kubeconfig}",
            "--leader-elect=false",
            f"--healthzPort={health}",
            f"--metricsPort={free_port()}",
        ]
        self.process = lab.spawn("argo-rollouts", command, {"POD_NAMESPACE": "argo-rollouts"})
        self.process.wait_until(lambda: is_listening(health))

    def story_of_revision(self, world, image):
        """Only the pods with this image. Ask before the first of them is made."""
        history, subscribers = History(), world.lab.feed("Pod").subscribers

        def has_image(pod):
            return pod["spec"]["containers"][0]["image"] == image

        def see_pod(change, pod):
            if change == "LISTED":
                history.see_all_pods(list(filter(has_image, pod["items"])))
            elif has_image(pod):
                history.see_pod(change, pod)

        subscribers.append(see_pod)
        world.cleanups.append(lambda: subscribers.remove(see_pod))
        return history.of(world.namespace, "api")

    def wait_for_phase(self, world, phase):
        def has_reached():
            rollout = world.get("Rollout")
            status, generation = rollout.get("status", {}), str(rollout["metadata"]["generation"])
            return (status.get("observedGeneration"), status.get("phase")) == (generation, phase)

        world.until(has_reached, f"the Rollout to be {phase}")
