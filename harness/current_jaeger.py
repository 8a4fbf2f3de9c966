"""Jaeger 2.12, built with Go. The lab's own Jaeger is too old to take OTLP."""

from reactor.lab.programs import go, installed

PACKAGE = "github.com/jaegertracing/jaeger/cmd/jaeger"
MODULE_VERSION = "v1.75.0"  # the module's tag for Jaeger 2.12


def current_jaeger():
    def build(folder):
        go(folder, "mod", "init", "lab")
        go(folder, "get", "-tool", f"{PACKAGE}@{MODULE_VERSION}")
        go(folder, "build", "-o", "jaeger", PACKAGE)

    return installed(f"jaeger-{MODULE_VERSION}", build) / "jaeger"
