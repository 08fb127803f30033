# yaml-language-server: $schema=../schema/policy.json
kind: bundle
name: tenant-rules
description: Limits by tenant and by size of call.

# The id comes from the run's first `agent.input`. Without this key, the principal is the agent.
principal: {type: tenant, input: tenantId}

# Or `bundleFile: source/bundle.json`, for the file that the agent loads.
bundle:
  apiVersion: elsium.policy/v1
  defaultEffect: allow
  documents:
    - apiVersion: elsium.policy/v1
      kind: Policy
      metadata:
        name: anonymous-sends-nothing
        description: a run with no tenant may not send messages
      spec:
        effect: deny
        subjects: [{type: role, match: anonymous}]
        actions: [{type: "tool:call", target: {regex: ^send_}}]

    - apiVersion: elsium.policy/v1
      kind: Policy
      metadata: {name: no-large-calls}
      spec:
        effect: deny
        actions: [{type: "model:use", target: {in: [gpt-4o, claude-sonnet-4-6]}}]
        # A call without this field is not denied.
        when: {op: gt, field: totalTokens, value: 6000}
