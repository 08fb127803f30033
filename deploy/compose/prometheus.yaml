global:
  scrape_interval: 5s
  evaluation_interval: 15s
rule_files: [rules.yaml]
scrape_configs:
  - job_name: shadowplan
    static_configs: [{targets: ["shadowplan:9464"]}]
alerting:
  alertmanagers:
    - static_configs: [{targets: ["alertmanager:9093"]}]
