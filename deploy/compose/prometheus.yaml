global:
  scrape_interval: 15s
rule_files:
  - /etc/prometheus/rules/*.yaml
scrape_configs:
  - job_name: toolcast
    static_configs:
      - targets: ["toolcast:14319"]
