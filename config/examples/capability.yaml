# yaml-language-server: $schema=../schema/policy.json
kind: capability
name: support-scope
description: Would this token have been enough for the support agent?
agents: support

# Presented on every tool call, and checked against the token's own `dataClasses`.
dataClasses: [pii]

# Or `tokenFile: source/token.json`, for a token as ElsiumAI issued it.
token:
  capabilities:
    # A tool's name is exact. It is not a pattern.
    - {kind: tool, name: lookup_order}
    - {kind: tool, name: search_kb}
    - {kind: tool, name: send_email}
    # The first `llm` or `rag` capability that fits a call sets its limit.
    - {kind: llm, provider: anthropic, maxTokens: 8000}
    - {kind: rag, stores: [kb], maxResults: 5}
  dataClasses:
    denied: [secret]
