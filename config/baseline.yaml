# What the agents' guard enforces today.
name: enforced-today
kind: flow
rules:
  - name: health-data-stays-home
    sink: ["llm:openai", "llm:google"]
    deny: {hasAnyClass: [phi]}
    reason: health data may reach only our own models
