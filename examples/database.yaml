# A database with a disk, for docs/database.md.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  replicas: 1
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
      annotations:
        lab/startup: "4"  # the seconds after which the lab's kubelets call the pod Ready
    spec:
      affinity:
        nodeAffinity:
          # These rules are only here so that the page can name the nodes.
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: kubernetes.io/hostname, operator: In, values: [node-d, node-e]}
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - {key: kubernetes.io/hostname, operator: In, values: [node-d]}
      containers:
        - name: postgres
          image: postgres:17
          resources:
            requests: {cpu: "2", memory: 8Gi}
          readinessProbe:
            tcpSocket: {port: 5432}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
# Nothing provisions volumes on the lab, so the claim needs one that is there already.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: db-disk
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 10Gi}
  csi: {driver: disk.example.com, volumeHandle: db-disk}
