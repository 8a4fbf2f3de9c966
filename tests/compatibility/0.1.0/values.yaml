image:
  repository: reactor
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 2

namespaces: []

settings:
  clusterName: ""
  scaleDownAfter: 0s
  timeout: 10m
  causes: [interruption, drain, cordon, maintenance, drift, blocked]
  extraTaints: []
  extraConditions: []
  extraEventReasons: []
  maxNoticeAge: 10m
  maintenanceLead: 30m
  offerHold: 6m
  backoff: 5m
  maxPacedSurges: 5
  maxFencedShare: 25%
  watchTimeout: 30s
  logLevel: info
  dryRun: false

kafka:
  brokers: []
  topics: [reactor-notices]
  group: ""
  securityProtocol: PLAINTEXT
  saslMechanism: PLAIN
  awsRegion: ""
  existingSecret: ""
  secretKeys:
    username: username
    password: password
    token: token
    ca: ""
    cert: ""
    key: ""

bridge:
  enabled: true
  serviceAccountAnnotations: {}
  resources:
    requests: {cpu: 10m, memory: 128Mi}
    limits: {memory: 256Mi}

otlp:
  endpoint: ""

admissionPolicies:
  enabled: true

releaseOnUninstall: true

resources:
  requests: {cpu: 20m, memory: 160Mi}
  limits: {memory: 512Mi}

serviceAccountAnnotations: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
extraEnv: []

monitoring:
  serviceMonitor: false
  prometheusRule: false
  dashboard: false
  labels: {}

networkPolicy:
  enabled: false
  metricsFrom: []
  egressPorts: [443, 6443, 9092, 9093, 9094, 9096, 9098, 4318]
