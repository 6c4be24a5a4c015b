# PostgreSQL and NATS are not part of this chart. See docs/deploy.md.

# Required. Build deploy/Dockerfile and push it to a registry of yours.
image: ""
imagePullSecrets: []

# Required. Where browsers reach the console.
publicURL: ""

# Required. The name of a Secret with these keys. Each role is given only its own.
#   database-url, secret-key, operator-credential,
#   gateway-credential, toolrunner-credential, api-credential,
#   gateway-nats-url, toolrunner-nats-url, api-nats-url, registry-nats-url
# and, if you use them, previous-secret-key and oidc-client-secret.
existingSecret: ""

# Copies of each NATS stream: 3 on a NATS cluster, 1 on a single server.
streamReplicas: 3

# Each names a Secret, or is empty for no TLS or for a certificate that the system trusts.
tls:
  # tls.crt, tls.key and ca.crt, for the name <release>-registry. Only registries get the key.
  # Required, since servers' credentials cross gRPC. Write none if a service mesh encrypts it already.
  grpc: ""
  # ca.crt of NATS.
  nats: ""
  # ca.crt of PostgreSQL. Put sslmode=verify-full in database-url.
  database: ""

ingress:
  enabled: false
  className: ""
  annotations: {}
  # The Secret with the certificate for publicURL's host.
  tlsSecret: ""

metrics:
  # Opens /metrics and /debug/pprof, with no credential, to whatever can reach the pods.
  enabled: false
  # For the Prometheus Operator.
  podMonitor: false

# What every role starts from. A role's own settings are merged over these.
defaults:
  # The least number of pods, when autoscaling is on.
  replicas: 2
  autoscaling:
    enabled: true
    maxReplicas: 10
    targetCPUPercent: 70
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}
  # Further flags, as variables. For example QUEQIAO_OTLP_ENDPOINT: http://collector:4318
  env: {}
  nodeSelector: {}
  tolerations: []

gateway: {}
api: {}
registry:
  # Each holds up to 17 of PostgreSQL's connections, of which there are 100 by default.
  autoscaling: {maxReplicas: 4}

# Toolrunners by pool. A pool of stdio servers needs an `image` that holds their programs.
# For servers that use ${endpoint.dir}, set a pool's `foldersClaim` to a PersistentVolumeClaim that all its pods can mount.
pools:
  default: {}
