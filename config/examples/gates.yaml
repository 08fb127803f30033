# yaml-language-server: $schema=../schema/policy.json
# Try: shadowplan check --policy gates.yaml --configuration desk --tool edit_page --user editor
kind: gates
name: newsroom
description: An installation of nr-llm with one local model and one in the cloud.

# Where a run's configuration and user come from. These are the defaults.
bind: {configuration: agentId, user: input.userId}

# With `observe`, a call above a zone's ceiling goes ahead and is counted beside the verdict.
dataClassEnforcement: enforce

providers:
  rack: {trustZone: local, adapterType: ollama}
  cloud: {trustZone: externalGlobal, adapterType: openai}

models:
  llama: {provider: rack, capabilities: [chat, tools], contextLength: 32000}
  gpt: {provider: cloud, capabilities: [chat], costInput: 250}

# A tool's data class follows from its group, unless it has a `dataClass`.
tools:
  search_pages: {group: content}
  read_log: {group: system, requiresAdmin: true}
  edit_page: {group: editing, writes: true}

configurations:
  desk:
    model: llama
    allowedGroups: [editors]
    snippets:
      style: {dataClass: internalConfiguration}
    skills:
      copyedit: {allowedTools: [search_pages, edit_page]}
  # Criteria may choose any model, so the zone counts as externalGlobal.
  auto:
    criteria: {minContextLength: 16000}
    fallbacks: [desk]

users:
  editor: {groups: [editors]}
  root: {admin: true}
