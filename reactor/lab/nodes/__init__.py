"""A lab with real kubelets, containerd and kube-proxy, all inside one user namespace."""
