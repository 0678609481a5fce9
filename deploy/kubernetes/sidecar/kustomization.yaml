# Adds toolcast as a native sidecar (Kubernetes 1.29 or later) to every workload that is labelled
# `toolcast/sidecar: "true"`. See ../example for its use.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - template.yaml

configMapGenerator:
  - name: toolcast
    files:
      - toolcast.yaml

replacements:
  - source: {kind: Pod, name: toolcast-sidecar-template, fieldPath: "spec.initContainers.[name=toolcast]"}
    targets:
      - select: {kind: Deployment|StatefulSet|DaemonSet|Job, labelSelector: toolcast/sidecar=true}
        fieldPaths: ["spec.template.spec.initContainers.[name=toolcast]"]
        options: {create: true}
      - select: {kind: CronJob, labelSelector: toolcast/sidecar=true}
        fieldPaths: ["spec.jobTemplate.spec.template.spec.initContainers.[name=toolcast]"]
        options: {create: true}
  - source: {kind: Pod, name: toolcast-sidecar-template, fieldPath: "spec.volumes.[name=toolcast-config]"}
    targets:
      - select: {kind: Deployment|StatefulSet|DaemonSet|Job, labelSelector: toolcast/sidecar=true}
        fieldPaths: ["spec.template.spec.volumes.[name=toolcast-config]"]
        options: {create: true}
      - select: {kind: CronJob, labelSelector: toolcast/sidecar=true}
        fieldPaths: ["spec.jobTemplate.spec.template.spec.volumes.[name=toolcast-config]"]
        options: {create: true}
