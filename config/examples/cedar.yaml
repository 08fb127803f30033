# yaml-language-server: $schema=../schema/policy.json
kind: cedar
name: egress-in-cedar
description: The rule of flow.yaml in Cedar, and a limit on refunds.

# Validated at load against ../schema/shadowplan.cedarschema.
files: [source/agents.cedar]

# Or `entitiesFile: source/entities.json`.
entities:
  - {uid: {type: Tool, id: send_email}, attrs: {}, parents: [{type: Group, id: egress}]}
  - {uid: {type: Tool, id: send_slack}, attrs: {}, parents: [{type: Group, id: egress}]}
  - {uid: {type: Tool, id: http_post}, attrs: {}, parents: [{type: Group, id: egress}]}
