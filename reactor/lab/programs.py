"""Installs the lab's programs on first use, at pinned versions, into the user's cache folder."""

import asyncio
import fcntl
import json
import os
import re
import shutil
import ssl
import subprocess
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import NoEncryption, pkcs12

from reactor.model.errors import ReactorError

KAFKA_VERSION = "4.1.1"
KARPENTER_VERSION = "v1.14.1"
_KARPENTER = "sigs.k8s.io/karpenter"
_PACKAGES = {
    "etcd": "etcd=3.4.16",
    "kube-apiserver": "kubernetes-server=1.34.3",
    "kube-controller-manager": "kubernetes-server=1.34.3",
    "kube-proxy": "kubernetes-server=1.34.3",
    "kubelet": "kubernetes-server=1.34.3",
    "kube-scheduler": "kubernetes-server=1.34.3",
    "kubectl": "kubernetes-client=1.34.3",
    "jaeger-all-in-one": "jaeger-all-in-one=1.31.0",
    "helm": "kubernetes-helm=4.2.0",
    "docker-compose": "docker-compose=5.5.1",
    "traefik": "traefik=3.7.1",
    "java": "openjdk=21.0.10",
    "mvn": "maven=3.9.16",
    "go": "go-nocgo=1.26.3",
}
_POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>lab</groupId><artifactId>kafka</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>{artifact}</artifactId>
      <version>{version}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


class LabError(ReactorError):
    pass


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "reactor-lab"


def program(name: str) -> str:
    package = _PACKAGES[name]
    prefix = installed(package.replace("=", "-"), lambda to: _install_package(package, to))
    return str(prefix / "bin" / name)


def java() -> str:
    if found := shutil.which("java"):
        answer = subprocess.run([found, "-version"], capture_output=True, text=True, check=False)
        version = re.search(r'version "(\d+)', answer.stderr)
        if version and int(version[1]) >= 17:
            return found
    return program("java")


def kafka_jars() -> Path:
    return installed(f"kafka-{KAFKA_VERSION}", partial(_install_jars, "kafka_2.13")) / "libs"


def kafka_tool_jars() -> Path:
    """Those of Kafka's command-line tools, such as kafka-topics.sh."""
    return installed(f"kafka-tools-{KAFKA_VERSION}", partial(_install_jars, "kafka-tools")) / "libs"


def karpenter_folder() -> Path:
    """It holds the program `kwok` and the folder `crds`."""
    return installed(f"karpenter-{KARPENTER_VERSION}", _install_karpenter)


def install_all(karpenter: bool = True) -> None:
    """What a lab needs, for one that will have no network."""
    try:
        for name in ("etcd", "kube-apiserver", "kubectl", "helm"):
            program(name)
        java()
        kafka_jars()
        if karpenter:
            karpenter_folder()
    except LabError as error:
        sys.exit(f"reactor: {error}")


def go(folder: Path, *arguments: str) -> str:
    """Run Go, which installs programs into that folder. It fetches a newer Go if one is needed."""
    settings = {"GOBIN": str(folder), "GOTOOLCHAIN": "auto", "CGO_ENABLED": "0"}
    command = [shutil.which("go") or program("go"), *arguments]
    result = subprocess.run(
        command, cwd=folder, env=os.environ | settings, capture_output=True, text=True, check=False
    )
    if result.returncode:
        raise LabError(f"go {arguments[0]} failed: {' '.join(result.stderr.split())[-300:]}")
    return result.stdout


def _install_karpenter(folder: Path) -> None:
    say("  building it takes a few minutes")
    go(folder, "install", f"{_KARPENTER}/kwok@{KARPENTER_VERSION}")
    module = go(folder, "mod", "download", "-json", f"{_KARPENTER}@{KARPENTER_VERSION}")
    (folder / "crds").mkdir()
    for part in ("pkg", "kwok"):
        for file in Path(json.loads(module)["Dir"], part, "apis", "crds").glob("*.yaml"):
            shutil.copyfile(file, folder / "crds" / file.name)


def installed(name: str, install: Callable[[Path], None]) -> Path:
    """The folder that `install` fills, once, however many labs start together."""
    folder = cache_folder() / name
    done = folder / ".installed"
    try:
        if not done.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with (folder.parent / f"{name}.lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not done.exists():
                    say(f"Installing {name} into {folder.parent} ...")
                    shutil.rmtree(folder, ignore_errors=True)  # what an interrupted try left
                    folder.mkdir()
                    install(folder)
                    done.touch()
    except OSError as error:
        raise LabError(
            f"cannot install {name}: {error}; XDG_CACHE_HOME chooses the folder"
        ) from None
    return folder


def _install_package(package: str, prefix: Path) -> None:
    import rattler

    async def install() -> None:
        gateway = rattler.Gateway(cache_dir=cache_folder() / "index")
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve(["conda-forge"], [package], gateway, virtual_packages=machine)
        downloads = prefix / ".downloads"
        await rattler.install(records, prefix, downloads, show_progress=sys.stderr.isatty())
        shutil.rmtree(downloads)

    try:
        asyncio.run(install())
    except Exception as error:  # rattler's errors have no common base
        reason = " ".join(str(error).split())[:300]
        raise LabError(f"cannot install {package} from conda-forge: {reason}") from None


def _trust_as_the_machine_does(folder: Path) -> list[str]:
    """conda-forge's Java has its own list of CAs, which lacks that of a company's proxy."""
    trusted = ssl.create_default_context().get_ca_certs(binary_form=True)
    with warnings.catch_warnings(action="ignore"):  # about flaws in old root certificates
        entries = [
            pkcs12.PKCS12Certificate(x509.load_der_x509_certificate(der), f"ca-{number}".encode())
            for number, der in enumerate(trusted)
        ]
    if not entries:
        return []
    store = folder / "trust.p12"
    store.write_bytes(pkcs12.serialize_java_truststore(entries, NoEncryption()))
    return [f"-Djavax.net.ssl.trustStore={store}"]


def _install_jars(artifact: str, folder: Path) -> None:
    (folder / "pom.xml").write_text(_POM.format(artifact=artifact, version=KAFKA_VERSION))
    home = Path(java()).resolve().parent.parent
    environment = {**os.environ, "JAVA_HOME": str(home)}
    if not (home / "lib").is_dir():  # a version manager's shim
        del environment["JAVA_HOME"]
    command = [shutil.which("mvn") or program("mvn"), "-B", f"-Dmaven.repo.local={folder}/m2"]
    if home.is_relative_to(cache_folder().resolve()):
        command += _trust_as_the_machine_does(folder)
    command += [_COPY_JARS, "-DoutputDirectory=libs", "-DincludeScope=runtime"]
    errors, files = [], 0
    pipe, merged = subprocess.PIPE, subprocess.STDOUT
    with subprocess.Popen(
        command, cwd=folder, env=environment, stdout=pipe, stderr=merged, text=True
    ) as maven:
        for line in maven.stdout or ():
            errors += [line.strip()] * ("ERROR" in line)
            files += "Downloaded from" in line
            if "Downloaded from" in line and files % 100 == 0:
                say(f"  {files} files fetched")
    if maven.returncode:
        raise LabError(f"Maven could not fetch Apache Kafka: {next(iter(errors), '')[:200]}")
    shutil.rmtree(folder / "m2")
