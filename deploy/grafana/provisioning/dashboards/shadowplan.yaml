apiVersion: 1
providers:
  - name: shadowplan
    folder: shadowplan
    type: file
    options:
      path: /etc/grafana/dashboards
