"""Images that stand in for the three that the stack pulls, under the same names.

Each runs the real program on Debian 12. What the real images put around those programs is
imitated here, as far as docker-compose.yml relies on it.
"""

from pathlib import Path

from harness.current_jaeger import current_jaeger
from reactor.lab.compose_cluster import PROGRAMS
from reactor.lab.nodes import supplies
from reactor.lab.nodes.commands import run
from reactor.lab.nodes.images import PIP_CONFIG, base_image_of
from reactor.lab.programs import installed, kafka_jars, kafka_tool_jars, program

JAVA = "/opt/java/bin/java -Xmx512m -XX:+UseSerialGC -XX:TieredStopAtLevel=1"
CLUSTER_ID = "AAAAAAAAAAAAAAAAAAAAAg"  # any 16 bytes in base64
# As in Apache's image, the variable KAFKA_NODE_ID becomes the property node.id.
START_KAFKA = f"""#!/bin/bash -e
for name in ${{!KAFKA_*}}; do
    echo "$(echo "${{name#KAFKA_}}" | tr A-Z_ a-z.)=${{!name}}"
done > /tmp/server.properties
{JAVA} -cp '/opt/kafka/libs/*' kafka.tools.StorageTool format --ignore-formatted \\
    -c /tmp/server.properties -t {CLUSTER_ID}
exec {JAVA} -cp '/opt/kafka/libs/*' kafka.Kafka /tmp/server.properties
"""
KAFKA_TOPICS = f"""#!/bin/sh
exec {JAVA} -cp '/opt/kafka/tools/*' org.apache.kafka.tools.TopicCommand "$@"
"""


def busybox():
    """Debian's BusyBox. The wget in Jaeger's image is BusyBox too."""

    def download(folder):
        run("sh", "-ec", f'cd "{folder}"; apt-get download busybox-static; dpkg -x ./*.deb .')

    return installed("busybox", download) / "bin" / "busybox"


def build_stand_ins(folder, images):
    """Build the three stand-ins in podman's store. `images` names each service's image."""
    base = base_image_of(supplies.CLONE)
    # What the Dockerfile would download is already there, for pip and for the lab's installer.
    downloads = {"/etc/pip.conf": PIP_CONFIG, "/wheels": supplies.wheels()}
    for path in map(Path, map(program, PROGRAMS)):
        package = f"/cache/reactor-lab/{path.parents[1].name}"
        downloads |= {f"{package}/bin/{path.name}": path, f"{package}/.installed": ""}
    container = run("buildah", "from", "scratch")
    run("buildah", "add", container, supplies.base_system(), "/")
    variables = (f"--env=PATH={supplies.SEARCH_PATH}", "--env=XDG_CACHE_HOME=/cache")
    run("buildah", "config", *variables, container)
    _commit(folder, container, base, downloads)

    kafka = {
        "/opt/java": Path(program("java")).parents[1],
        "/opt/kafka/libs": kafka_jars(),
        "/opt/kafka/tools": kafka_tool_jars(),
        "/opt/kafka/bin/start": START_KAFKA,
        "/opt/kafka/bin/kafka-topics.sh": KAFKA_TOPICS,
    }
    container = run("buildah", "from", "--pull-never", base)
    run("buildah", "config", "--cmd=/opt/kafka/bin/start", "--user=1000", container)
    _commit(folder, container, images["kafka"], kafka)

    container = run("buildah", "from", "--pull-never", base)
    settings = ["--cmd=jaeger", "--user=10001", "--env=JAEGER_LISTEN_HOST=0.0.0.0"]
    run("buildah", "config", *settings, container)
    jaeger = {"/usr/bin/jaeger": current_jaeger(), "/usr/bin/wget": busybox()}
    _commit(folder, container, images["jaeger"], jaeger)


def _commit(folder, container, image, files):
    """Each of the files is given as its text, or as a path to copy."""
    for target, source in files.items():
        if isinstance(source, str):
            (folder / "text").write_text(source)
            source = folder / "text"
        run("buildah", "copy", "--chmod=755", container, source, target)
    full_name = f"docker.io/{image}" if "/" in image else f"docker.io/library/{image}"
    run("buildah", "commit", "--rm", "--format=docker", container, full_name)
