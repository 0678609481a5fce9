{{- $name := include "toolcast.name" . }}
{{- $gateway := list . "gateway" }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "toolcast.labels" $gateway | nindent 4 }}
data:
  toolcast.yaml: |
    {{- include "toolcast.config" . | nindent 4 }}
  {{- with .Values.files }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "toolcast.labels" $gateway | nindent 4 }}
spec:
  serviceName: {{ $name }}-replicas
  replicas: {{ .Values.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "toolcast.selector" $gateway | nindent 6 }}
  template:
    metadata:
      labels: {{- include "toolcast.labels" $gateway | nindent 8 }}
      annotations:
        checksum/config: {{ include "toolcast.config" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- include "toolcast.pod" . | nindent 6 }}
      terminationGracePeriodSeconds: {{ add .Values.shutdownSeconds 5 }}
      containers:
        - name: toolcast
          image: {{ printf "%s:%s" .Values.image.repository .Values.image.tag | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [serve, --config, /etc/toolcast/toolcast.yaml]
          {{- with .Values.env }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: otlp-grpc, containerPort: 4317}
            - {name: otlp-http, containerPort: 4318}
            - {name: admin, containerPort: 14319}
          startupProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          resources:
            requests:
              cpu: {{ .Values.cpu | quote }}
              memory: {{ int .Values.memoryMiB }}Mi
            limits:
              memory: {{ add .Values.memoryMiB 64 }}Mi
          securityContext: {{- include "toolcast.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/toolcast, readOnly: true}
            - {name: data, mountPath: /var/lib/toolcast}
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ $name }}
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.storage.size }}
