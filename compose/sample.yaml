apiVersion: apps/v1
kind: Deployment
metadata:
  name: sample
  labels:
    reactor/enabled: "true"
    reactor/scale-down-after: 5s
spec:
  replicas: 1
  selector:
    matchLabels: {app: sample}
  template:
    metadata:
      labels: {app: sample}
      annotations:
        lab/startup: "3"  # the seconds after which the simulated kubelet calls the pod Ready
    spec:
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - {key: kubernetes.io/hostname, operator: In, values: [node-a]}
      containers:
        - name: web
          image: nginx:1.29
          readinessProbe:
            tcpSocket: {port: 80}
