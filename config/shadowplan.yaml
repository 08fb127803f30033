# yaml-language-server: $schema=schema/config.json
#
#   shadowplan run --config config/shadowplan.yaml
#
# Paths are relative to this file. docs/configuration.md lists every setting.
trustRoots: trust-roots.json
baseline: baseline.yaml
candidates: candidates

kafka:
  brokers: 127.0.0.1:9092
  topics: agent-proofs
  group: shadowplan
  # properties:
  #   security.protocol: SASL_SSL
  #   sasl.mechanism: SCRAM-SHA-512
  #   sasl.username: shadowplan
  #   sasl.password: {env: KAFKA_PASSWORD}

http:
  listen: 127.0.0.1:9464

# alerts:
#   alertmanager: {url: "http://127.0.0.1:9093"}
#   slack: {urlFrom: {env: SLACK_WEBHOOK_URL}}
