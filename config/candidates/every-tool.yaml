# Too broad: by default the rule guards every tool, so it also stops an order from being looked up.
kind: flow
description: Today's rule, and the lethal trifecta on every tool
rules:
  - name: health-data-stays-home
    sink: ["llm:openai", "llm:google"]
    deny: {hasAnyClass: [phi]}
  - lethalTrifecta: {}
