# Alerts show in Alertmanager's own page. Give the receiver a `slack_configs` or the like to send
# them on, and route by `owner` to reach each candidate's team.
route:
  receiver: default
  group_by: [alertname, candidate]
receivers:
  - name: default
