/* Side exits of SDK targets: one hit for each, with the stack already captured. */
#include "bpf/vm/sdk/stack.h"

PROBE(on_exits)
{
	struct sdk_head *head = read_head(w, REGS_ARG1(ctx));
	struct count_key key = { 0 };

	if (!head)
		return;
	key.op = head->op == SDK_NONE ? 0 : LABEL(head->op);
	key.detail = head->reason == SDK_NONE ? 0 : LABEL(head->reason);
	key.place = head->address;
	tally_captured(w, head, &key, 1);
}
