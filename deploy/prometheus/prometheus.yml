global:
  scrape_interval: 10s
  evaluation_interval: 30s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  # The rules expect this job name. Scrape every worker: each reports only its own machines.
  - job_name: ratiowatch
    static_configs:
      - targets: [monitor:9464]
    # In Kubernetes, find the workers through their headless service instead:
    # dns_sd_configs:
    #   - {names: [ratiowatch.default.svc.cluster.local], type: A, port: 9464}
