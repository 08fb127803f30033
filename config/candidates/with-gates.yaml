# Too early to say: no run has tried a refund, so nothing shows what its approval gate would do.
kind: all
description: Today's rule, and five gates before each tool call
of: [../baseline.yaml, parts/gates.yaml]

expect:
  - subject: "tool:vault_get"
    reason: only an admin may read the vault
    maxShare: 2%
