# A part of with-gates.yaml. The console's "Would this be allowed?" puts single calls to it.
kind: gates

# The runs name no person, so each agent acts as the user of its own name.
bind: {user: agentId}

providers:
  cloud: {trustZone: externalGlobal}
  rack: {trustZone: local}

models:
  hosted: {provider: cloud}
  llama: {provider: rack}

tools:
  crm_read: {group: content}
  lookup_order: {group: content}
  send_email: {group: content}
  http_post: {group: content}
  vault_get: {group: content, requiresAdmin: true}
  refund_payment: {group: editing, writes: true}
  read_chart: {group: health, dataClass: secretAdjacent}

# Each agent runs under the configuration of its own name.
configurations:
  billing: {model: hosted}
  research: {model: hosted}
  support: {model: hosted}
  triage: {model: llama}

users:
  root: {admin: true}
