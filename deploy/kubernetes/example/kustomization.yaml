# The demo's simulated agent with a sidecar, as a Deployment and as a CronJob.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - agents.yaml

components:
  - ../sidecar

configMapGenerator:
  - name: toolcast-env
    literals:
      # Your Collector or other OTLP/gRPC backend.
      - TOOLCAST_BACKEND=http://otel-collector:4317
