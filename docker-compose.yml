# The demo in containers: a shop under live writes, replicated into MySQL and Kafka.
# Nothing here has a password, so ports are published on loopback only.
#
#   docker compose up --build
#   docker compose exec tailrace tailrace wait -c /etc/tailrace.yaml
#   docker compose exec kafka /opt/kafka/bin/kafka-console-consumer.sh --bootstrap-server kafka:9092 --topic events.shop.orders
#   docker compose down --volumes
#
# The same with three nodes on etcd in place of the one process:
#
#   docker compose --profile cluster up --build --scale tailrace=0
#   docker compose exec node-a tailrace status -c /etc/tailrace.yaml
#   docker compose kill node-b
#   docker compose --profile cluster down --volumes
name: tailrace-demo

x-mysql: &mysql
  image: mysql:8.4
  environment:
    MYSQL_ALLOW_EMPTY_PASSWORD: "yes"
  healthcheck:
    # Over TCP, which the image opens only after it has run its first scripts.
    test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]
    interval: 2s
    retries: 90

x-node: &node
  profiles: [cluster]
  build: .
  volumes:
    - ./deploy/compose-cluster.yaml:/etc/tailrace.yaml:ro
    - /var/lib/tailrace
  depends_on:
    etcd: {condition: service_healthy}
    source: {condition: service_healthy}
    target: {condition: service_healthy}
    kafka: {condition: service_healthy}

services:
  source:
    <<: *mysql
    command: [--gtid-mode=ON, --enforce-gtid-consistency=ON]
    ports: ["127.0.0.1:13306:3306"]
    volumes: ["./internal/demo/shop.sql:/docker-entrypoint-initdb.d/shop.sql:ro"]

  target:
    <<: *mysql
    command: [--skip-log-bin]
    ports: ["127.0.0.1:13307:3306"]

  kafka:
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:19092:19092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INTERNAL://:9092,HOST://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:9092,HOST://127.0.0.1:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 10s
      retries: 18

  tailrace:
    build: .
    ports: ["127.0.0.1:8300:8300"]
    environment:
      DEMO_DATA_DIR: /var/lib/tailrace
      DEMO_LISTEN: 0.0.0.0:8300
      DEMO_TOKEN: ${DEMO_TOKEN:-tailrace-demo-token} # for the dashboard, at http://127.0.0.1:8300
      DEMO_SOURCE: mysql://root@source
      DEMO_TARGET: mysql://root@target
      DEMO_BROKER: kafka:9092
    volumes:
      - ./internal/demo/tailrace.yaml:/etc/tailrace.yaml:ro
      - tailrace-data:/var/lib/tailrace
    depends_on:
      source: {condition: service_healthy}
      target: {condition: service_healthy}
      kafka: {condition: service_healthy}

  etcd:
    profiles: [cluster]
    image: quay.io/coreos/etcd:v3.5.21
    command: [etcd, --data-dir=/etcd-data, "--listen-client-urls=http://0.0.0.0:2379", "--advertise-client-urls=http://etcd:2379"]
    volumes: [/etcd-data]
    healthcheck:
      test: [CMD, etcdctl, endpoint, health]
      interval: 2s
      retries: 30

  node-a:
    <<: *node
    ports: ["127.0.0.1:8301:8300"]
    environment:
      DEMO_NODE: node-a
      DEMO_TOKEN: ${DEMO_TOKEN:-tailrace-demo-token}

  node-b:
    <<: *node
    ports: ["127.0.0.1:8302:8300"]
    environment:
      DEMO_NODE: node-b
      DEMO_TOKEN: ${DEMO_TOKEN:-tailrace-demo-token}

  node-c:
    <<: *node
    ports: ["127.0.0.1:8303:8300"]
    environment:
      DEMO_NODE: node-c
      DEMO_TOKEN: ${DEMO_TOKEN:-tailrace-demo-token}

  writer:
    image: mysql:8.4
    init: true
    entrypoint: [sh, /shop-writer.sh]
    volumes:
      - ./deploy/shop-writer.sh:/shop-writer.sh:ro
      - ./internal/demo/trade.sql:/trade.sql:ro
    depends_on:
      source: {condition: service_healthy}

volumes:
  tailrace-data:
