{{/* The settings that must agree with the manifests. */}}
{{- define "toolcast.ownSettings" -}}
receivers: {grpc: "0.0.0.0:4317", http: "0.0.0.0:4318"}
admin: {address: "0.0.0.0:14319"}
exporters: {{ toJson .Values.exporters }}
data_dir: /var/lib/toolcast
queue: {disk: {{ .Values.storage.queue | quote }}}
limits: {memory: {{ int .Values.memoryMiB }}MiB, shutdown: {{ int .Values.shutdownSeconds }}s}
metrics: {scrape: {{ eq .Values.metrics "scrape" }}, push: {{ eq .Values.metrics "push" }}}
{{- end -}}

{{- define "toolcast.config" -}}
{{- if not .Values.exporters }}
{{- fail "set `exporters`, for example: --set 'exporters[0].endpoint=http://otel-collector:4317'" }}
{{- end }}
{{- $config := mergeOverwrite (dict "log" (dict "format" "json")) (deepCopy (.Values.config | default dict)) }}
{{- if and (include "toolcast.balanced" .) (or (dig "receivers" "token" "" $config) (dig "receivers" "tls" "" $config)) }}
{{- fail "the chart's balancer has no token and no TLS: set balancer.enabled=false and route with a Collector of your own" }}
{{- end }}
{{- range $section, $own := include "toolcast.ownSettings" . | fromYaml }}
  {{- if not (hasKey $config $section) }}
    {{- $_ := set $config $section $own }}
  {{- else if not (kindIs "map" $own) }}
    {{- fail (printf "config.%s is set by the chart: see values.yaml" $section) }}
  {{- else }}
    {{- range $key, $value := $own }}
      {{- if hasKey (get $config $section) $key }}
        {{- fail (printf "config.%s.%s is set by the chart: see values.yaml" $section $key) }}
      {{- end }}
      {{- $_ := set (get $config $section) $key $value }}
    {{- end }}
  {{- end }}
{{- end }}
{{- toYaml $config }}
{{- end -}}

{{- define "toolcast.balancerConfig" -}}
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 0.0.0.0:4317
        max_recv_msg_size_mib: 20
      http:
        endpoint: 0.0.0.0:4318
processors:
  memory_limiter:
    check_interval: 1s
    limit_mib: {{ div (mul (int .Values.balancer.memoryMiB) 4) 5 }}
exporters:
  {{- range $name, $key := dict "spans" .Values.balancer.routeBy "rest" "service" }}
  load_balancing/{{ $name }}:
    routing_key: {{ $key }}
    resolver:
      dns:
        hostname: {{ include "toolcast.name" $ }}-replicas.{{ $.Release.Namespace }}.svc
    # Nothing is queued here, so a sender is answered only once a replica has its data.
    # A retry goes through the resolver again, and so finds the replicas that are there now.
    retry_on_failure: {enabled: true, initial_interval: 500ms, max_interval: 2s, max_elapsed_time: 8s}
    protocol:
      otlp:
        compression: none
        timeout: 10s
        tls: {insecure: true}
        sending_queue: {enabled: false}
        retry_on_failure: {enabled: false}
  {{- end }}
service:
  pipelines:
    traces: {receivers: [otlp], processors: [memory_limiter], exporters: [load_balancing/spans]}
    logs: {receivers: [otlp], processors: [memory_limiter], exporters: [load_balancing/rest]}
    metrics: {receivers: [otlp], processors: [memory_limiter], exporters: [load_balancing/rest]}
{{- end -}}
