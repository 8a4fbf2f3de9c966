"""A real control plane, Kafka and Jaeger on loopback. Only the kubelets are simulated."""
