package agents

deny contains "egress-after-crm" if {
	input.subject in data.egress
	input.before.origin == "untrusted"
	has_read_crm
}

# Counted under the format, since a finished message could quote the run.
deny contains message if {
	input.subject == "tool:refund_payment"
	input.before.sameSubject >= 1
	message := sprintf("%s has refunded already", [input.agent])
}

has_read_crm if {
	some subject in input.before.subjects
	startswith(subject, "tool:crm_")
}
