# yaml-language-server: $schema=../schema/policy.json
kind: rego
name: egress-in-rego
description: The rule of flow.yaml in Rego, and a limit on refunds.

files: [source/agents.rego]

# Each message of this set denies the call, and names the rule that it is counted under.
entrypoint: data.agents.deny

# Or `dataFile: source/data.json`.
data:
  egress: ["tool:send_email", "tool:send_slack", "tool:http_post"]
