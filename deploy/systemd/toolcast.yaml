receivers:
  grpc: 127.0.0.1:4317
  http: 127.0.0.1:4318
admin:
  address: 127.0.0.1:14319
exporters:
  - name: backend
    # Set it in /etc/toolcast/environment, or write the URL here.
    endpoint: ${env:TOOLCAST_BACKEND}
data_dir: /var/lib/toolcast
queue:
  disk: 1GiB
limits:
  memory: 512MiB
  shutdown: 10s
metrics:
  # Pushed to the backend, so that the admin port can stay on loopback.
  scrape: false
