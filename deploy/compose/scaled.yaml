# Two of each role, three NATS nodes and a proxy. Each role gets only its own secrets.
# See docs/deploy.md.
name: queqiao-scaled

include: [postgres.yaml]

x-role: &role
  image: queqiao
  pull_policy: never
  restart: unless-stopped
  stop_grace_period: 45s
  deploy: {replicas: 2}
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-settings: &settings
  QUEQIAO_STREAM_REPLICAS: "3"
  QUEQIAO_METRICS_LISTEN: ":9464"
  QUEQIAO_LOG_FORMAT: json
  # The network of these containers is private to this host.
  QUEQIAO_TLS: "false"

x-nats: &nats
  image: nats:2-alpine
  restart: unless-stopped
  command: [--config, /etc/nats/cluster.conf]

x-nats-settings: &nats-settings
  NATS_LISTEN: '"0.0.0.0:4222"'
  NATS_CLUSTER_LISTEN: '"0.0.0.0:6222"'
  NATS_STORE: '"/data"'
  NATS_ROUTES: >-
    ["nats://route:${NATS_ROUTE_PASSWORD}@nats-1:6222",
    "nats://route:${NATS_ROUTE_PASSWORD}@nats-2:6222",
    "nats://route:${NATS_ROUTE_PASSWORD}@nats-3:6222"]
  NATS_ROUTE_PASSWORD: ${NATS_ROUTE_PASSWORD:?run make-env first}
  NATS_GATEWAY_PASSWORD: ${NATS_GATEWAY_PASSWORD:?run make-env first}
  NATS_TOOLRUNNER_PASSWORD: ${NATS_TOOLRUNNER_PASSWORD:?run make-env first}
  NATS_REGISTRY_PASSWORD: ${NATS_REGISTRY_PASSWORD:?run make-env first}
  NATS_API_PASSWORD: ${NATS_API_PASSWORD:?run make-env first}
  NATS_OBSERVER_PASSWORD: ${NATS_OBSERVER_PASSWORD:?run make-env first}

services:
  registry:
    <<: *role
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    command: [registry]
    environment:
      <<: *settings
      QUEQIAO_NATS_URL: nats://registry:${NATS_REGISTRY_PASSWORD}@nats:4222
      QUEQIAO_GRPC_LISTEN: ":9090"
      QUEQIAO_PUBLIC_URL: ${PUBLIC_URL:?run make-env first}
      QUEQIAO_DATABASE_URL: postgres://queqiao:${POSTGRES_PASSWORD}@postgres:5432/queqiao
      QUEQIAO_SECRET_KEY: ${SECRET_KEY:?run make-env first}
      QUEQIAO_GATEWAY_CREDENTIAL: ${GATEWAY_CREDENTIAL:?run make-env first}
      QUEQIAO_TOOLRUNNER_CREDENTIAL: ${TOOLRUNNER_CREDENTIAL:?run make-env first}
      QUEQIAO_API_CREDENTIAL: ${API_CREDENTIAL:?run make-env first}
      QUEQIAO_OPERATOR_CREDENTIAL: ${OPERATOR_CREDENTIAL:?run make-env first}

  gateway:
    <<: *role
    command: [gateway]
    environment:
      <<: *settings
      QUEQIAO_NATS_URL: nats://gateway:${NATS_GATEWAY_PASSWORD}@nats:4222
      QUEQIAO_REGISTRY: registry:9090
      QUEQIAO_GATEWAY_CREDENTIAL: ${GATEWAY_CREDENTIAL}

  toolrunner:
    <<: *role
    command: [toolrunner]
    environment:
      <<: *settings
      QUEQIAO_NATS_URL: nats://toolrunner:${NATS_TOOLRUNNER_PASSWORD}@nats:4222
      QUEQIAO_REGISTRY: registry:9090
      QUEQIAO_TOOLRUNNER_CREDENTIAL: ${TOOLRUNNER_CREDENTIAL}
      QUEQIAO_FOLDERS_DIR: /data/folders
    volumes: [toolrunner:/data]

  api:
    <<: *role
    command: [api]
    environment:
      <<: *settings
      QUEQIAO_NATS_URL: nats://api:${NATS_API_PASSWORD}@nats:4222
      QUEQIAO_REGISTRY: registry:9090
      QUEQIAO_PUBLIC_URL: ${PUBLIC_URL}
      QUEQIAO_API_CREDENTIAL: ${API_CREDENTIAL}

  proxy:
    image: caddy:2-alpine
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    volumes: [./Caddyfile:/etc/caddy/Caddyfile:ro]

  nats-1:
    <<: *nats
    environment: {<<: *nats-settings, NATS_NAME: nats-1}
    volumes: [../nats:/etc/nats:ro, nats-1:/data]
    networks: &nats-alias {default: {aliases: [nats]}}
  nats-2:
    <<: *nats
    environment: {<<: *nats-settings, NATS_NAME: nats-2}
    volumes: [../nats:/etc/nats:ro, nats-2:/data]
    networks: *nats-alias
  nats-3:
    <<: *nats
    environment: {<<: *nats-settings, NATS_NAME: nats-3}
    volumes: [../nats:/etc/nats:ro, nats-3:/data]
    networks: *nats-alias

volumes:
  toolrunner:
  nats-1:
  nats-2:
  nats-3:
