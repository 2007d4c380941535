#include "vm/deopt.h"

#include <errno.h>
#include <sys/param.h>

#include "elf/functions.h"

#define NEARBY_BYTES (128UL << 10)
#define MAX_REASONS 256
#define MAX_CALLS 16

struct extent deopt_nearby(struct binary *bin, uint64_t address)
{
	struct extent text;
	uint64_t start;

	if (!binary_section(bin, ".text", &text) || !extent_holds(text, address))
		return (struct extent){ 0 };
	start = address - MIN(address - text.address, NEARBY_BYTES);
	return (struct extent){ start, MIN(text.size - (start - text.address), 2 * NEARBY_BYTES) };
}

/* The start of the instruction that holds `inside`, if that leads to `function`; else 0. */
static uint64_t call_at(struct binary *bin, struct decoder *decoder, uint64_t inside,
			uint64_t function)
{
	struct extent around = function_around(bin, inside);
	const struct insn *insn;

	if (around.size > NEARBY_BYTES)
		return 0;
	for (uint64_t at = around.address; around.size && (insn = decode(decoder, at));
	     at = insn_end(insn))
		if (insn_end(insn) > inside)
			return insn->target == function ? at : 0;
	return 0;
}

void deopt_nearby_calls(struct binary *bin, uint64_t function, address_list *calls)
{
	struct decoder *decoder = decoder_open(bin);
	address_list candidates = { 0 };
	uint64_t call;

	arch_scan(bin, deopt_nearby(bin, function), function, &candidates);
	for (size_t i = 0; i < MIN(candidates.count, MAX_CALLS); i++)
		if ((call = call_at(bin, decoder, candidates.items[i], function)))
			vec_push(calls, call);
	vec_free(&candidates);
	decoder_close(decoder);
}

int deopt_refuse_unfound(const struct vm *vm, const char *what, struct error *err)
{
	return fail_hint(
		err, -ENOTSUP,
		"use a build that is not stripped, or give its debug file with --debug-dir",
		"%s cannot be probed: vmscope cannot find %s in %s", vm_title(vm).text, what,
		module_name(vm->module));
}

void deopt_read_reasons(struct plan *plan, struct binary *bin, uint64_t table, size_t count)
{
	uint64_t address;
	char name[128];

	for (size_t i = 0; i < MIN(count, MAX_REASONS); i++) {
		if (binary_read_pointer(bin, table + i * sizeof(address), &address) || !address ||
		    binary_read_string(bin, address, name, sizeof(name)))
			return;
		deopt_add_reason(plan, name);
	}
}

uint32_t deopt_add_reason(struct plan *plan, const char *name)
{
	vec_push(&plan->reasons, xstrdup(name));
	return plan->reasons.count - 1;
}
