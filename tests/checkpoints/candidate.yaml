# The policy that format-1.msgpack was counted under. Its fingerprint must not change.
kind: flow
rules:
  - {name: no-mail, sink: "tool:send_*", deny: {hasClasses: []}}
