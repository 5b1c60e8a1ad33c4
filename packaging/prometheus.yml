# For a daemon with `listen = 127.0.0.1:9464`. Prometheus cannot scrape a Unix socket.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: allocbpf
    scrape_interval: 30s
    # A scrape waits while a profile is being named.
    scrape_timeout: 25s
    static_configs:
      - targets: ["127.0.0.1:9464"]
    # Off loopback, the daemon needs its token:
    # authorization:
    #   credentials_file: /etc/prometheus/allocbpf-token
