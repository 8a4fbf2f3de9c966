# A whole stack to try reactor on:
#
#   docker compose up --build --wait
#   docker compose exec reactor reactor notify node-a
#
# and then open http://127.0.0.1:16686 and look for the service "reactor".
name: reactor

x-k3s: &k3s
  image: rancher/k3s:v1.34.3-k3s1
  privileged: true
  tmpfs: [/run, /var/run]
  environment:
    K3S_TOKEN: for-this-stack-only

x-reactor: &reactor
  build: .
  environment:
    REACTOR_KUBECONFIG: /kube/config
    REACTOR_KAFKA_BROKERS: kafka:9092
    REACTOR_LOG_FORMAT: text
    OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
  volumes: [kube:/kube:ro]
  depends_on:
    kafka: {condition: service_healthy}
    jaeger: {condition: service_healthy}
    sample: {condition: service_healthy}
  healthcheck:
    test: [CMD, python3, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8080/readyz')"]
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

  node-a:
    <<: *k3s
    command:
      - server
      - --node-name=node-a
      - --tls-san=node-a
      - --disable=traefik,servicelb,metrics-server,local-storage
      - --write-kubeconfig=/kube/local
    volumes: [kube:/kube]
    healthcheck:
      test: kubectl --kubeconfig /kube/local get --raw /readyz
      interval: 3s
      retries: 60

  node-b:
    <<: *k3s
    command: [agent, --node-name=node-b, "--server=https://node-a:6443"]
    depends_on:
      node-a: {condition: service_healthy}

  # Deploys the sample workload, and stays for `docker compose exec sample kubectl ...`.
  sample:
    image: rancher/k3s:v1.34.3-k3s1
    init: true
    entrypoint: [sh, -ec]
    command:
      - |
        sed 's/127.0.0.1/node-a/' /kube/local > /kube/config
        chmod 644 /kube/config
        until kubectl wait --for=condition=Ready node/node-a node/node-b; do sleep 2; done
        kubectl apply -f /sample.yaml
        exec tail -f /dev/null
    environment:
      KUBECONFIG: /kube/config
    volumes: [kube:/kube, ./compose/sample.yaml:/sample.yaml:ro]
    depends_on:
      node-a: {condition: service_healthy}
      node-b: {condition: service_started}
    healthcheck:
      test: kubectl rollout status deployment/sample --timeout=2s
      interval: 3s
      retries: 100

  bridge:
    <<: *reactor
    command: [bridge]

  reactor:
    <<: *reactor
    command: [run]

volumes:
  kube:
