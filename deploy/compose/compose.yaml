# A whole stack on simulated traffic: docker compose --file deploy/compose/compose.yaml up --build
# Grafana needs no login here, so every port is published on loopback only.
name: toolcast

x-toolcast: &toolcast
  image: toolcast
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped

services:
  toolcast:
    <<: *toolcast
    build:
      context: ../..
      dockerfile: deploy/Dockerfile
    command: [serve, --config, /etc/toolcast/toolcast.yaml]
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
      - 127.0.0.1:14319:14319
    volumes:
      - ./toolcast.yaml:/etc/toolcast/toolcast.yaml:ro
      - toolcast-data:/var/lib/toolcast
    stop_grace_period: 15s
    depends_on: [jaeger]

  # Remove this service once your own agents send to localhost:4317.
  demo:
    <<: *toolcast
    command: [demo, --send-to, "http://toolcast:4317"]
    init: true
    depends_on: [toolcast]

  jaeger:
    image: jaegertracing/jaeger:2.13.0
    ports:
      - 127.0.0.1:16686:16686
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yaml
      - --storage.tsdb.path=/prometheus
      - --enable-feature=exemplar-storage
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ../prometheus/rules:/etc/prometheus/rules:ro
      - prometheus-data:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.2.0
    environment:
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      # An exemplar opens its trace in Explore, which viewers may not use.
      GF_AUTH_ANONYMOUS_ORG_ROLE: Editor
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/overview.json
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/toolcast.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/toolcast.yaml:ro
      - ../grafana/dashboards:/etc/grafana/dashboards:ro
    restart: unless-stopped
    depends_on: [prometheus, jaeger]

volumes:
  toolcast-data:
  prometheus-data:
