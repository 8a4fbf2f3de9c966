image:
  # Build the Dockerfile, push it, and name it here.
  repository: reactor
  tag: ""  # default: the chart's appVersion
  digest: ""  # sha256:...; it wins over the tag
  pullPolicy: IfNotPresent
  pullSecrets: []

# One leads; the other keeps warm caches and takes over. Each has a Deployment and a webhook entry of
# its own, so that every eviction is put to both.
replicas: 2

# Write to workloads in these namespaces only. Empty: all. Reading is always cluster-wide.
namespaces: []

# Each is the flag of the same name: see docs/settings.md.
settings:
  clusterName: ""
  scaleDownAfter: auto
  isolateFor: auto
  timeout: 10m
  spotNotice: ""         # default: the cloud's
  nodeLaunch: 1m
  nodeAutoscaler: auto  # or yes, no: whether a pod that fits nowhere gets a new node
  method: auto  # or scale, detach, restart, recreate
  causes: [interruption, drain, cordon, maintenance, drift, blocked]
  extraTaints: []        # KEY or KEY=CAUSE
  extraConditions: []
  extraEventReasons: []
  maxNoticeAge: 10m
  maintenanceLead: 30m
  offerHold: 6m
  backoff: 5m
  maxPacedSurges: 5
  maxFencedShare: 25%
  fenceTaint: auto
  watchTimeout: 30s
  logLevel: info
  dryRun: false

# Short-lived pods with which reactor asks for a node and pulls images. They run nothing.
# reactor gets the right to create them only together with the admission policies below.
placeholders:
  enabled: true
  pullSecrets: []  # Secrets in this namespace, for the images of your workloads

# Idle pods that keep room for a spare. `reactor survey` prints the entries that would help.
reserve: []
#  - name: gpu
#    replicas: 1
#    resources: {requests: {cpu: "3", nvidia.com/gpu: "1"}, limits: {nvidia.com/gpu: "1"}}
#    nodeSelector: {}
#    nodeAffinity: {}
#    tolerations: []
#    awayFrom: [{namespace: shop, selector: {matchLabels: {app: ranker}}}]  # the pods that it covers for
#    images: []  # pulled beforehand: names, or {image, command} for one that has no sh

kafka:
  # With none, reactor watches Events itself and there is no bridge.
  brokers: []
  topics: [reactor-notices]  # they must exist; the bridge publishes to the first
  historyTopic: ""           # an account of each finished move goes here; it must exist
  group: ""                  # default: reactor-<cluster id>
  securityProtocol: PLAINTEXT  # or SSL, SASL_PLAINTEXT, SASL_SSL
  saslMechanism: PLAIN         # or SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER
  awsRegion: ""                # with OAUTHBEARER: MSK IAM
  # A Secret in this namespace, and which of its keys holds what.
  existingSecret: ""
  secretKeys:
    username: username
    password: password
    token: token
    ca: ""    # such as ca.crt; empty: the system's CAs
    cert: ""  # with key: mutual TLS
    key: ""

bridge:
  # Switch it off if Events already reach the topic some other way.
  enabled: true
  serviceAccountAnnotations: {}
  resources:
    requests: {cpu: 10m, memory: 128Mi}
    limits: {memory: 256Mi}

# Makes evictions wait for the spare, so that reactor/enabled=true alone protects a workload.
webhook:
  enabled: true
  port: 10250  # the kubelet's, which managed clusters' firewalls already open to the control plane
  failurePolicy: Ignore  # with Fail, no pod can be evicted while reactor is down
  timeoutSeconds: 3  # reactor refuses an eviction that it has not judged in half this time
  # Evictions there are not held. Neither are those in kube-system, unless `namespaces` names it.
  excludeNamespaces: []
  # Helm issues the certificate and keeps it. `helm template` cannot keep it, so with Argo CD use
  # cert-manager, or a Secret of your own that has tls.crt and tls.key for NAME-webhook.NAMESPACE.svc.
  certManager:
    enabled: false
    issuerRef: {}  # default: a self-signed Issuer
  existingSecret: ""
  caBundle: ""     # with existingSecret: its CA's certificate, in base64
  # Only a caller that has this token can start a move. Helm makes one and keeps it. With Argo CD,
  # set it to the output of `openssl rand -hex 16`, or every sync makes a new one.
  token: ""
  annotations: {}  # on the webhook's configuration, for a tool that injects the CA

otlp:
  # OTLP over HTTP, such as http://jaeger.observability:4318. Empty: no tracing.
  endpoint: ""

# Hold reactor's account to the few fields that it needs, where the cluster has that API.
admissionPolicies:
  enabled: true
  # Labels and annotations that other tools' mutating webhooks change whenever an object is updated.
  mutatedKeys: []

# Run `reactor release` before an uninstall, so that no workload is left at two replicas.
releaseOnUninstall: true

# With less CPU, the webhook can answer too late on a full node, and evictions then pass.
# The memory limit fits Kubernetes' largest supported cluster. docs/benchmarks.md has both figures.
resources:
  requests: {cpu: 250m, memory: 160Mi}
  limits: {memory: 512Mi}

# For a control plane that cannot reach pod addresses. Choose a webhook.port that the nodes have free.
hostNetwork: false
httpPort: 8080  # of the probes and the metrics

# On OpenShift the pods name no user, group or fsGroup, since the platform assigns those.
# auto looks for the API security.openshift.io/v1. `helm template` sees no cluster, so give it true.
openShift: auto
# For every pod and container of the chart. Each key replaces the default of that name, and null removes it.
# Defaults: runAsNonRoot, the seccomp profile RuntimeDefault, and 65532 as runAsUser, runAsGroup and fsGroup.
podSecurityContext: {}
# Defaults: no privilege escalation, a read-only root file system, and all capabilities dropped.
securityContext: {}

serviceAccountAnnotations: {}
commonLabels: {}  # on every object
podLabels: {}
podAnnotations: {}
nodeSelector: {}
affinity: {}
topologySpreadConstraints: []  # of the controller's pods; empty: one to a node
tolerations: []
priorityClassName: ""
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

monitoring:
  serviceMonitor: false
  prometheusRule: false
  dashboard: false  # a ConfigMap for Grafana's sidecar
  labels: {}        # on all three, for Prometheus's selectors

networkPolicy:
  enabled: false
  metricsFrom: []  # NetworkPolicy peers; empty: anywhere
  webhookFrom: []  # the API server's addresses, as ipBlock peers; empty: anywhere
  # Besides DNS: the API server, Kafka and OTLP. With kafka.awsRegion, EKS Pod Identity is open too.
  egressPorts: [443, 6443, 9092, 9093, 9094, 9096, 9098, 4318]
