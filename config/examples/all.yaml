# yaml-language-server: $schema=../schema/policy.json
# Today's controls plus one more. Plan it with `--baseline flow.yaml`.
kind: all
name: flow-and-budget

# At each point the strictest outcome wins, under the rule `<policy>/<rule>`.
of:
  - flow.yaml
  - budget.yaml
