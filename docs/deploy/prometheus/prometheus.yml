global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # The alerts expect this job's name.
  - job_name: sluice
    # Compose answers a service's name with the address of each of its containers.
    dns_sd_configs:
      - names: [api, worker, ledger]
        type: A
        port: 8080
        refresh_interval: 15s
    relabel_configs:
      - source_labels: [__meta_dns_name]
        target_label: service
