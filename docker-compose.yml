# A whole stack to try reactor on:
#
#   docker compose up --build --wait
#   docker compose exec sample kubectl drain node-a
#
# and then open http://127.0.0.1:16686 and look for the service "reactor".
name: reactor

x-lab: &lab
  build: {context: ., target: lab}
  platform: linux/amd64  # conda-forge has no ARM build of the control plane's programs

x-settings: &settings
  REACTOR_KUBECONFIG: /kube/config
  REACTOR_KAFKA_BROKERS: kafka:9092
  REACTOR_LOG_FORMAT: text
  OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318

x-reactor: &reactor
  build: .
  environment: *settings
  volumes: [credentials:/kube:ro]
  depends_on:
    kafka: {condition: service_healthy}
    jaeger: {condition: service_healthy}
    cluster: {condition: service_healthy, restart: true}
  healthcheck:
    test: python3 -c "from urllib.request import urlopen; urlopen('http://127.0.0.1:8080/readyz')"
    interval: 3s
    retries: 20

services:
  kafka:
    image: apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
    healthcheck:
      # Healthy means that the topic exists.
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --create --if-not-exists --topic reactor-notices
      interval: 10s
      timeout: 30s
      retries: 12

  jaeger:
    image: jaegertracing/jaeger:2.12.0
    ports: ["127.0.0.1:16686:16686"]
    healthcheck:
      test: wget -q -O /dev/null http://127.0.0.1:16686/
      interval: 3s
      retries: 20

  # A real control plane, with the simulated nodes node-a and node-b, and reactor's webhook registered.
  cluster:
    <<: *lab
    volumes: [credentials:/kube]
    healthcheck:
      test: kubectl get nodes node-a node-b --request-timeout=2s
      interval: 3s
      retries: 60

  # Deploys the sample workload, and stays for `docker compose exec sample kubectl ...`.
  sample:
    <<: *lab
    init: true
    command: [sh, -c, kubectl apply -f /sample.yaml && exec sleep infinity]
    volumes: [credentials:/kube:ro, ./compose/sample.yaml:/sample.yaml:ro]
    depends_on:
      cluster: {condition: service_healthy, restart: true}
    healthcheck:
      test: kubectl rollout status deployment/sample --timeout=2s
      interval: 3s
      retries: 20

  bridge:
    <<: *reactor
    command: [bridge]

  reactor:
    <<: *reactor
    command: [run]
    environment:
      <<: *settings
      REACTOR_WEBHOOK_ADDRESS: ":8443"
      REACTOR_WEBHOOK_CERT_FILE: /kube/webhook.crt
      REACTOR_WEBHOOK_KEY_FILE: /kube/webhook.key
      REACTOR_WEBHOOK_TOKEN_FILE: /kube/webhook.token

volumes:
  credentials:
