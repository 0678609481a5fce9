apiVersion: 1
providers:
  - name: toolcast
    folder: toolcast
    type: file
    options:
      path: /etc/grafana/dashboards
