# Sluice on real servers, on one machine: docker compose up --build --wait
# Every port is published on loopback only.
services:
  sluice:
    build: .
    command: [serve, --listen, "0.0.0.0:8080"]
    environment: &sluice-environment
      SLUICE_KAFKA_BROKERS: kafka:19092
      SLUICE_DATABASE_URL: postgres://sluice:${POSTGRES_PASSWORD:-sluice}@postgres:5432/sluice?sslmode=disable
      SLUICE_REDIS_URL: redis://default:${REDIS_PASSWORD:-sluice}@redis:6379
      # Passed through if set. Without it, full card numbers are refused.
      SLUICE_CARD_KEY:
      # Likewise. Without a provider nobody is charged.
      SLUICE_PAYMENT_PROVIDER:
      SLUICE_PAYMENT_URL:
      SLUICE_PAYMENT_TOKEN:
    ports:
      - 127.0.0.1:${SLUICE_PORT:-8080}:8080
    depends_on: &servers
      kafka: {condition: service_healthy}
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck: &ready
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/ready"]
      interval: 5s
      timeout: 5s
      retries: 5
      start_period: 30s
    # Time to drain what is in flight.
    stop_grace_period: 45s
    restart: unless-stopped

  # The tests on real servers read this version and environment (test/servers),
  # so keep both free of variables.
  kafka:
    image: apache/kafka:4.1.2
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
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 15s
      timeout: 15s
      retries: 5
      start_period: 60s
    stop_grace_period: 30s
    restart: unless-stopped

  postgres:
    image: postgres:17-alpine
    command: [postgres, -c, shared_buffers=256MB, -c, max_wal_size=2GB, -c, checkpoint_timeout=15min]
    environment:
      POSTGRES_USER: sluice
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-sluice}
      POSTGRES_DB: sluice
    ports:
      - 127.0.0.1:${POSTGRES_PORT:-5432}:5432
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
    restart: unless-stopped

  # No volume: Sluice rebuilds a restarted Redis from PostgreSQL.
  redis:
    image: redis:7-alpine
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:-sluice}
      - --save
      - ""
      - --maxmemory-policy
      - noeviction
      - --lazyfree-lazy-expire
      - "yes"
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:-sluice}
    ports:
      - 127.0.0.1:${REDIS_PORT:-6379}:6379
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 3s
      timeout: 5s
      retries: 10
    restart: unless-stopped

  # The ledger projection: docker compose --profile ledger up --build --wait
  ledger:
    profiles: [ledger]
    build: .
    command: [serve, --roles, ledger]
    environment:
      <<: *sluice-environment
      SLUICE_AMQP_URL: amqp://sluice:${RABBITMQ_PASSWORD:-sluice}@rabbitmq:5672/
    depends_on:
      <<: *servers
      rabbitmq: {condition: service_healthy}
    healthcheck: *ready
    restart: unless-stopped

  rabbitmq:
    profiles: [ledger]
    image: rabbitmq:4-alpine
    # RabbitMQ keeps its data under its host's name.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: sluice
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:-sluice}
    ports:
      - 127.0.0.1:${RABBITMQ_PORT:-5672}:5672
    volumes:
      - rabbitmq:/var/lib/rabbitmq
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "5672"]
      interval: 3s
      timeout: 5s
      retries: 10
      start_period: 60s
    restart: unless-stopped

volumes:
  kafka:
  postgres:
  rabbitmq:
