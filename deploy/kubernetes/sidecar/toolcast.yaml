# Loopback is the pod's own, and where OpenTelemetry SDKs send by default.
receivers:
  grpc: 127.0.0.1:4317
  http: 127.0.0.1:4318
admin:
  # The kubelet probes the pod's address.
  address: 0.0.0.0:14319
exporters:
  - name: backend
    endpoint: ${env:TOOLCAST_BACKEND}
limits:
  memory: 128MiB
metrics:
  # Pushed, since a pod can end between two scrapes.
  scrape: false
log:
  format: json
