{{- $name := include "toolcast.name" . }}
# One address for each replica, for the load-balancing exporter and for Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-replicas
  namespace: {{ .Release.Namespace }}
  labels: {{- include "toolcast.labels" (list . "gateway") | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "toolcast.selector" (list . "gateway") | nindent 4 }}
  ports:
    {{- include "toolcast.otlpPorts" . | nindent 4 }}
    - {name: admin, port: 14319, appProtocol: http}
{{- /* A plain Service over several replicas would tear runs apart, so there is none. */}}
{{- if or (include "toolcast.balanced" .) (eq (int .Values.replicas) 1) }}
---
# Where agents send.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "toolcast.labels" (list . "intake") | nindent 4 }}
spec:
  selector: {{- include "toolcast.selector" (list . (include "toolcast.balanced" . | empty | ternary "gateway" "balancer")) | nindent 4 }}
  ports:
    {{- include "toolcast.otlpPorts" . | nindent 4 }}
{{- end }}
