# Looks harmless, but a sink was lost in the rewrite: health data may now reach one hosted model.
kind: flow
description: Today's rule, rewritten
rules:
  - name: health-data-stays-home
    sink: "llm:openai"
    deny: {hasAnyClass: [phi]}
