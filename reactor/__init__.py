"""reactor moves single-replica Kubernetes workloads off leaving nodes without downtime."""

__version__ = "0.4.0"
