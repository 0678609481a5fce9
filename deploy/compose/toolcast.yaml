receivers:
  grpc: 0.0.0.0:4317
  http: 0.0.0.0:4318
admin:
  address: 0.0.0.0:14319
exporters:
  - name: jaeger
    endpoint: http://jaeger:4317
    signals: [traces]
data_dir: /var/lib/toolcast
queue:
  disk: 256MiB
metrics:
  # Prometheus scrapes them.
  push: false
drift:
  # Few, so that the demo's change of prompt comes after the baseline.
  learn_runs: 300
rules:
  - name: large-refund
    tools: [refund_order]
    when: has(args.amount) && args.amount > 500
    message: Refunds above 500 need a person's approval.
