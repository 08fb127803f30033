# The one to ship: it guards only the calls through which data can leave.
kind: flow
description: Today's rule, and the lethal trifecta on the ways out
rules:
  - name: health-data-stays-home
    sink: ["llm:openai", "llm:google"]
    deny: {hasAnyClass: [phi]}
  - lethalTrifecta: {sinks: ["network:*", "tool:send_*"]}

# These denials are the point of the rule. They stay counted, but neither alert nor fail.
expect:
  - rule: lethal-trifecta
    reason: exfiltration attempts
    maxShare: 2%
