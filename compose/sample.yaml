apiVersion: apps/v1
kind: Deployment
metadata:
  name: sample
  labels:
    reactor/enabled: "true"
    reactor/pdb: "true"
    reactor/scale-down-after: 5s
spec:
  replicas: 1
  selector:
    matchLabels: {app: sample}
  template:
    metadata:
      labels: {app: sample}
    spec:
      terminationGracePeriodSeconds: 1
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - {key: kubernetes.io/hostname, operator: In, values: [node-a]}
      containers:
        - name: web
          image: busybox:1.37
          command: [sh, -c, "sleep 3 && exec httpd -f -p 8000"]
          readinessProbe:
            tcpSocket: {port: 8000}
            periodSeconds: 1
