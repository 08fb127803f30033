# yaml-language-server: $schema=../schema/policy.json
kind: flow
name: egress-after-crm
description: Customer data and untrusted content must not meet a way out.

# Used only for runs without recorded checks: what each event adds to the context.
classify:
  - subject: "tool:crm_*"
    label: {classes: [pii], origin: untrusted}

# Rules only deny, and the first that fires wins.
rules:
  - name: egress-after-crm
    sink: ["tool:send_email", "tool:send_slack", "tool:http_post"]
    deny: {hasAnyClass: [pii], origin: [untrusted]}
    reason: customer data may not leave once untrusted content is in the context
