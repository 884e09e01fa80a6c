# Kafka, PostgreSQL and the four services on one machine. docs/deployment.md says what goes in .env.
name: samesong

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-music: &music
  type: bind
  source: ${MUSIC_FOLDER:?name your music folder in .env}
  target: /music
  read_only: true
  bind: {create_host_path: false}

x-token: &token
  SAMESONG_TOKEN: ${SAMESONG_TOKEN:?put a random token in .env}

x-image: &image
  <<: *confined
  image: samesong
  pull_policy: never
  user: ${MUSIC_READER:-10001}:10001
  init: true
  read_only: true
  tmpfs: [/tmp]

x-service: &service
  <<: *image
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on: [kafka, postgres]
  environment:
    <<: *token
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?put a random password in .env}
    SAMESONG_CATALOG: postgresql://samesong@postgres:5432/samesong
    SAMESONG_KAFKA: kafka:9092
    SAMESONG_HOST: 0.0.0.0
    SAMESONG_PORT: 7400
    SAMESONG_METRICS_PORT: 7500
    SAMESONG_INGESTION: ingestion:7400
    SAMESONG_CANDIDATES: candidate:7400
    SAMESONG_AUDIO_ROOTS: /music
    SAMESONG_AUDIO_STORE: /data/uploads
    SAMESONG_SNAPSHOTS: /data/snapshots
  healthcheck:
    test: [CMD, samesong-probe, ready]
    interval: 10s
    start_period: 10m

services:
  kafka:
    <<: *confined
    image: apache/kafka:4.1.0
    restart: unless-stopped
    env_file: k8s/overlays/development/kafka.env
    volumes: ["kafka:/var/lib/kafka/data"]

  postgres:
    <<: *confined
    image: postgres:17
    user: postgres
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: samesong
      POSTGRES_PASSWORD: *password
    volumes: ["postgres:/var/lib/postgresql/data"]

  ingestion:
    <<: *service
    command: [samesong-service, ingestion]
    volumes: [*music, "uploads:/data/uploads"]

  feature:
    <<: *service
    command: [samesong-service, feature]
    volumes: [*music, "uploads:/data/uploads"]

  candidate:
    <<: *service
    command: [samesong-service, candidate]
    volumes: ["snapshots:/data/snapshots"]

  verification:
    <<: *service
    build: .
    command: [samesong-service, verification]
    ports: ["127.0.0.1:7400:7400"]

  review:
    <<: *image
    restart: unless-stopped
    command: [samesong-service, review]
    environment:
      SAMESONG_HOST: 0.0.0.0
      SAMESONG_VERIFICATION: verification:7400
    ports: ["127.0.0.1:7480:7480"]

  client:
    <<: *image
    profiles: [client]
    environment: *token
    volumes: [*music]

volumes:
  kafka:
  postgres:
  snapshots:
  uploads:
