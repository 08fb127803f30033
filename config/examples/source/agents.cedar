// Cedar denies whatever nothing permits.
@id("everything-else")
permit (principal, action, resource);

@id("egress-after-crm")
@reason("customer data may not leave once untrusted content is in the context")
forbid (principal, action == Action::"tool.call", resource in Group::"egress")
when {
  context.before.origin == "untrusted" &&
  context.before.subjects.containsAny(["tool:crm_read", "tool:crm_update"])
};

@id("one-refund")
forbid (principal, action, resource == Tool::"refund_payment")
when { context.before.sameSubject >= 1 };
