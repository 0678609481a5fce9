# Where telemetry goes; at least one. Each is an entry of `exporters` in toolcast's config.
#   - endpoint: http://otel-collector:4317
exporters: []

image:
  # Built from deploy/Dockerfile and pushed to a registry of your own.
  repository: toolcast
  tag: latest
  pullPolicy: IfNotPresent
imagePullSecrets: []

replicas: 1

# With more than one replica, Collectors in front send each run to one of them.
balancer:
  # Switch it off to use the load-balancing exporter of your own Collectors.
  enabled: true
  # `traceID`, or `service` for agents that put one run's evidence in both spans and log events.
  routeBy: traceID
  replicas: 2
  image: otel/opentelemetry-collector-k8s:0.166.0
  memoryMiB: 512
  cpu: 100m

# `scrape` serves the metrics at /metrics; `push` sends them to the exporters.
metrics: scrape

# For the Prometheus Operator; needs `metrics: scrape`.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# toolcast's own bound; the container's limit is 64 MiB above it.
memoryMiB: 512
# A request with no limit, since throttling would hold up the senders.
cpu: 100m
# How long a stopping replica may take to drain.
shutdownSeconds: 20

# Each replica's volume, for the disk queue, the ledger and the drift state.
storage:
  size: 5Gi
  # Empty for the cluster's default.
  className: ""
  # The disk queue's part of it.
  queue: 2GiB

# Further sections of toolcast's config, such as `rules`, `content` or `drift`.
config: {}
# Further files for /etc/toolcast, by name: schemas, a saved baseline, data for rules.
files: {}

# For values that the config names as ${env:NAME}.
env: []
envFrom: []
# For certificates, for example.
volumes: []
volumeMounts: []

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
