# Sluice on real servers, on one machine: docker compose up --build --wait
# docs/operations/compose.md lists the profiles, and the settings that go in .env.
# Only the profile tls is reachable from other machines.

x-service: &service
  restart: unless-stopped
  # Docker's default keeps logs until the disk is full.
  logging: {driver: local}

x-sluice: &sluice
  <<: *service
  build:
    context: .
    args: [VERSION]
  environment: &environment
    SLUICE_KAFKA_BROKERS: kafka:19092
    SLUICE_DATABASE_URL: postgres://sluice:${POSTGRES_PASSWORD:-sluice}@postgres:5432/sluice?sslmode=disable
    SLUICE_REDIS_URL: redis://default:${REDIS_PASSWORD:-sluice}@redis:6379
    # These are passed through if set.
    SLUICE_CARD_KEY:
    SLUICE_EXPIRE_AFTER:
    SLUICE_PARTITIONS:
    SLUICE_PAYMENT_PROVIDER:
    SLUICE_PAYMENT_URL:
    SLUICE_PAYMENT_TOKEN:
    SLUICE_TRACE_URL:
    SLUICE_TRACE_RATIO:
  # No broker is named, as there are two to choose from. Sluice waits for it.
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_healthy}
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/ready"]
    interval: 5s
    timeout: 5s
    retries: 5
    start_period: 2m
  # Time to drain what is in flight.
  stop_grace_period: 45s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  api:
    <<: *sluice
    command: [serve, --roles, api]
    ports:
      - 127.0.0.1:${SLUICE_PORT:-8080}:8080

  worker:
    <<: *sluice
    command: [serve, --roles, "score,dead-letters,payments,notify,audit"]
    deploy:
      replicas: ${WORKERS:-1}

  # The tests on real servers read this version and environment (test/servers),
  # so keep both free of variables.
  kafka:
    <<: *service
    image: apache/kafka:4.1.2
    deploy:
      replicas: ${KAFKA_REPLICAS:-1}
    environment:
      CLUSTER_ID: c2x1aWNlLWNvbXBvc2UtMQ
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      # Clients come back to the address that a broker advertises, so the host
      # and the containers each need a listener of their own.
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      # The image's default is under /tmp, outside the volume.
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # With no replica to hold a copy, a record is acknowledged only once it is on disk.
      KAFKA_LOG_FLUSH_INTERVAL_MESSAGES: "1"
      KAFKA_HEAP_OPTS: -Xmx512m
      # Sluice creates its topics, with the retention that each one needs.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: "3"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: "3"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      # Kafka's own tools would start a JVM each time.
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/19092"]
      interval: 5s
      timeout: 5s
      retries: 5
      start_period: 60s
    stop_grace_period: 30s

  # A server with a default password publishes no port.
  postgres:
    <<: *service
    image: postgres:17-alpine
    command: [postgres, -c, shared_buffers=256MB, -c, max_wal_size=2GB, -c, checkpoint_timeout=15min]
    environment:
      POSTGRES_USER: sluice
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-sluice}
      POSTGRES_DB: sluice
    volumes:
      # Images from version 18 on keep their data elsewhere.
      - postgres:/var/lib/postgresql/data
    shm_size: 256mb
    healthcheck:
      # Over TCP, which the image's temporary set-up server does not answer.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, sluice]
      interval: 3s
      timeout: 5s
      retries: 10
      start_period: 30s
    stop_grace_period: 60s

  # No volume: Sluice rebuilds a restarted Redis from PostgreSQL.
  redis:
    <<: *service
    image: redis:7-alpine
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:-sluice}
      - --save
      - ""
      - --maxmemory
      - ${REDIS_MAXMEMORY:-0}
      - --maxmemory-policy
      - noeviction
      - --lazyfree-lazy-expire
      - "yes"
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:-sluice}
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 3s
      timeout: 5s
      retries: 10

  ledger:
    <<: *sluice
    profiles: [ledger]
    command: [serve, --roles, ledger]
    environment:
      <<: *environment
      SLUICE_AMQP_URL: amqp://sluice:${RABBITMQ_PASSWORD:-sluice}@rabbitmq:5672/

  rabbitmq:
    <<: *service
    profiles: [ledger]
    image: rabbitmq:4-alpine
    # RabbitMQ keeps its data under its host's name.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: sluice
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:-sluice}
    volumes:
      - rabbitmq:/var/lib/rabbitmq
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "5672"]
      interval: 3s
      timeout: 5s
      retries: 10
      start_period: 60s

  # With KAFKA_REPLICAS=0 it takes Kafka's name and port. Without, the clash of ports stops it.
  redpanda:
    <<: *service
    profiles: [redpanda]
    image: redpandadata/redpanda:v25.3.9
    command:
      - redpanda
      - start
      - --kafka-addr=host://0.0.0.0:9092,internal://0.0.0.0:19092
      - --advertise-kafka-addr=host://127.0.0.1:9092,internal://kafka:19092
      - --smp=1
      - --memory=1G
      # This mode lets it share a machine. What follows takes back the ways in which it loses records.
      - --mode=dev-container
      - --unsafe-bypass-fsync=false
      - --set
      - redpanda.write_caching_default=disabled
      - --set
      - redpanda.auto_create_topics_enabled=false
    networks:
      default:
        aliases: [kafka]
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - redpanda:/var/lib/redpanda/data
    healthcheck:
      test: [CMD, rpk, cluster, info, -X, "brokers=kafka:19092"]
      interval: 10s
      timeout: 10s
      retries: 5
      start_period: 60s

  kafka-ui:
    <<: *service
    profiles: [kafka-ui]
    image: ghcr.io/kafbat/kafka-ui:v1.5.0
    environment:
      KAFKA_CLUSTERS_0_NAME: sluice
      KAFKA_CLUSTERS_0_BOOTSTRAPSERVERS: kafka:19092
      KAFKA_CLUSTERS_0_READONLY: "true"
      # It shows orders, so it asks for a password. An empty one is replaced by a random one.
      AUTH_TYPE: LOGIN_FORM
      SPRING_SECURITY_USER_NAME: sluice
      SPRING_SECURITY_USER_PASSWORD: ${KAFKA_UI_PASSWORD:-}
      JAVA_OPTS: -Xmx256m
    ports:
      - 127.0.0.1:8081:8080

  prometheus:
    <<: *service
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./docs/deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *service
    profiles: [monitoring]
    image: grafana/grafana:12.3.1
    environment:
      PROMETHEUS_URL: http://prometheus:9090
      # It has no account, and so no password: it only shows the dashboard.
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/sluice.json
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./docs/deploy/grafana:/etc/grafana/provisioning:ro

  jaeger:
    <<: *service
    profiles: [tracing]
    image: jaegertracing/jaeger:2.11.0
    ports:
      - 127.0.0.1:16686:16686

  caddy:
    <<: *service
    profiles: [tls]
    image: caddy:2-alpine
    environment:
      DOMAIN: ${DOMAIN:-localhost}
    ports:
      - "80:80"
      - "443:443"
    volumes:
      - ./docs/deploy/caddy:/etc/caddy:ro
      - caddy:/data

volumes:
  kafka:
  postgres:
  rabbitmq:
  redpanda:
  prometheus:
  caddy:
