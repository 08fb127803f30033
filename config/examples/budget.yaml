# yaml-language-server: $schema=../schema/policy.json
kind: budget
name: run-budget
description: Stops a run that loops.

maxTokens: 12000
maxLlmCalls: 8

# One number for all tools, or one for each pattern. A call counts toward each that it matches.
maxToolCalls:
  "tool:*": 20
  "tool:refund_payment": 1

# A cost needs `inputTokens` and `outputTokens` in every model call, and a price for every model.
# maxCost: 0.50
# prices:
#   "claude-sonnet-*": {input: 3, output: 15}   # for a million tokens
