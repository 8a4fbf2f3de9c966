apiVersion: v2
name: reactor
description: Moves single-replica workloads off leaving nodes without downtime
type: application
version: 0.4.0
appVersion: 0.4.0
kubeVersion: ">=1.27.0-0"
