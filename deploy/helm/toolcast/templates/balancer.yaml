{{- if include "toolcast.balanced" . }}
{{- $name := printf "%s-balancer" (include "toolcast.name" .) }}
{{- $balancer := list . "balancer" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "toolcast.labels" $balancer | nindent 4 }}
data:
  collector.yaml: |
    {{- include "toolcast.balancerConfig" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "toolcast.labels" $balancer | nindent 4 }}
spec:
  replicas: {{ .Values.balancer.replicas }}
  selector:
    matchLabels: {{- include "toolcast.selector" $balancer | nindent 6 }}
  template:
    metadata:
      labels: {{- include "toolcast.labels" $balancer | nindent 8 }}
      annotations:
        checksum/config: {{ include "toolcast.balancerConfig" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "toolcast.pod" . | nindent 6 }}
      containers:
        - name: collector
          image: {{ .Values.balancer.image | quote }}
          args: [--config, /etc/collector/collector.yaml]
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
          readinessProbe:
            tcpSocket: {port: otlp-grpc}
            periodSeconds: 5
          livenessProbe:
            tcpSocket: {port: otlp-grpc}
          resources:
            requests:
              cpu: {{ .Values.balancer.cpu | quote }}
              memory: {{ int .Values.balancer.memoryMiB }}Mi
            limits:
              memory: {{ int .Values.balancer.memoryMiB }}Mi
          securityContext: {{- include "toolcast.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/collector, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: {{ $name }}
{{- end }}
