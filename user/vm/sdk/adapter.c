/* Any VM that has include/vmscope.h compiled in. Its ELF note leads to its name and tables, and
 * the probes that a plan attaches decide what it records. */
#include "vm/sdk/sdk.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "bpf/vm/sdk/abi.h"
#include "elf/usdt.h"

#define MAX_LABEL 256
#define MAX_REASONS 4096
#define CELL_NS 6 /* measured on Lua: see docs/performance.md */

struct found_note {
	struct sdk_note note;
	uint64_t address;
};

static bool take_note(const struct note *note, void *context)
{
	struct found_note *found = context;

	if (note->type != SDK_NOTE || note->size < sizeof(found->note.abi))
		return false;
	memcpy(&found->note, note->data,
	       note->size < sizeof(found->note) ? note->size : sizeof(found->note));
	found->address = note->address;
	return true;
}

static bool find_note(struct binary *bin, struct found_note *found)
{
	*found = (struct found_note){ 0 };
	return binary_each_note(bin, "vmscope", take_note, found);
}

/* Reads the string that the pointer at `address` leads to. Empty if the pointer is NULL. */
static int read_text(struct binary *bin, uint64_t address, char *text, size_t size)
{
	uint64_t pointer = 0;
	int code = binary_read_pointer(bin, address, &pointer);

	if (!code && pointer)
		code = binary_read_string(bin, pointer, text, size);
	if (code || !pointer)
		text[0] = '\0';
	return code;
}

#define FIELD(found, name) ((found)->address + (found)->note.vm + offsetof(struct sdk_vm, name))

static bool detect(struct vm *vm, const struct request *request __attribute__((unused)))
{
	struct found_note found;

	vec_each(module, &vm->target->modules) {
		if (!find_note(module->binary, &found))
			continue;
		vm->module = module;
		if (found.note.abi == SDK_ABI) {
			read_text(module->binary, FIELD(&found, name), vm->name, sizeof(vm->name));
			read_text(module->binary, FIELD(&found, version), vm->version,
				  sizeof(vm->version));
		}
		if (!vm->name[0])
			snprintf(vm->name, sizeof(vm->name), "%s", module_name(module));
		return true;
	}
	return false;
}

/* Calls `add` with each name of a table, or with NULL where it has a hole. `field` is the address
 * of the table's pointer, and its length follows that. */
static int read_table(struct plan *plan, uint64_t field, uint64_t most, const char *what,
		      void (*add)(struct plan *, char *), struct error *err)
{
	struct binary *bin = plan->vm.module->binary;
	uint64_t table = 0, count = 0;
	char name[MAX_LABEL];
	int code =
		binary_read_pointer(bin, field, &table) ?: binary_read(bin, field + 8, &count, 8);

	if (!code && count > most)
		return fail_hint(err, -E2BIG, "check the table given to VMSCOPE_DEFINE",
				 "%s declares %llu %s; the limit is %llu", plan->vm.target->label,
				 (unsigned long long)count, what, (unsigned long long)most);
	for (uint64_t i = 0; !code && i < count; i++) {
		code = read_text(bin, table + 8 * i, name, sizeof(name));
		add(plan, name[0] ? xstrdup(name) : NULL);
	}
	if (code)
		return fail_hint(err, code,
				 "give VMSCOPE_DEFINE a constant array of string literals, each "
				 "under 256 bytes",
				 "the names of the %s of %s cannot be read from its file", what,
				 plan->vm.target->label);
	return 0;
}

static void add_op(struct plan *plan, char *name)
{
	vec_push(&plan->ops, (struct op_name){ name, NULL });
}

static void add_reason(struct plan *plan, char *name)
{
	vec_push(&plan->reasons, name);
}

static int add_probe(struct plan *plan, const usdt_sites *sites, const char *name,
		     const char *program, struct error *err)
{
	size_t before = plan->sites.count;

	vec_each(site, sites)
		if (!strcmp(site->provider, "vmscope") && !strcmp(site->name, name) &&
		    !strcmp(site->arguments, "8@%rdi") && site->semaphore)
			vec_push(&plan->sites,
				 (struct site){ program, site->address, site->semaphore, 0 });
	if (plan->sites.count == before)
		return fail_hint(err, -ENOENT, "keep the .note.stapsdt section when you strip it",
				 "%s has the SDK's note, but not its probe vmscope:%s",
				 plan->vm.target->label, name);
	return 0;
}

/* Reading the clock is most of what a hook costs, and it differs much between CPUs. */
static uint32_t measure_event_ns(void)
{
	enum {
		READS = 256,
		REST_NS = 4
	};
	uint64_t best = UINT64_MAX;

	for (int round = 0; round < 3; round++) {
		uint64_t start = clock_ns(), took;

		for (int i = 0; i < READS; i++)
			clock_ticks();
		took = clock_ns() - start;
		best = took < best ? took : best;
	}
	return best / READS + REST_NS;
}

struct probe_use {
	const char *name, *program;
	bool wanted;
};

static int add_probes(struct plan *plan, const struct request *request, struct error *err)
{
	enum command command = request->command;
	bool cells = request->by_function || request->pairs;
	const struct probe_use uses[] = {
		{ "ops", "on_ops", command == COMMAND_OPS && !cells },
		{ "cells", "on_cells", command == COMMAND_OPS && cells },
		{ "frames", "on_frames", command == COMMAND_CALLS || command == COMMAND_TRACE },
		{ "steps", "on_switch", request->trace_ops },
		{ "eager", "on_switch", request->eager },
		{ "exits", "on_exits", command == COMMAND_EXITS },
		{ "sample", "on_sample", command == COMMAND_STACKS },
		{ "follow", "on_switch", request->children },
		{ "finish", "on_finish", true },
		{ "adopt", "calibrate", true },
	};
	struct sdk_plan *sdk = plan->state;
	usdt_sites sites = { 0 };
	int code = 0;

	usdt_read_sites(plan->vm.module->binary, &sites);
	for (size_t i = 0; !code && i < ARRAY_SIZE(uses); i++)
		if (uses[i].wanted)
			code = add_probe(plan, &sites, uses[i].name, uses[i].program, err);
	usdt_sites_free(&sites);
	while (!code && !strcmp(plan->sites.items[plan->sites.count - 1].program, "calibrate"))
		sdk->adopt = plan->sites.items[--plan->sites.count];
	return code;
}

static bool has_field(struct plan *plan, uint64_t address)
{
	uint64_t pointer = 0;

	return !binary_read_pointer(plan->vm.module->binary, address, &pointer) && pointer;
}

static int check_hooks(struct plan *plan, const struct request *request,
		       const struct found_note *found, struct error *err)
{
	static const char cure[] = "docs/sdk.md shows how to add it";
	const char *label = plan->vm.target->label;
	char note[1024];

	if (request->command == COMMAND_STACKS && !has_field(plan, FIELD(found, stack)))
		return fail_hint(err, -ENOTSUP, cure, "%s gives the SDK no `stack` callback",
				 label);
	if (request->command == COMMAND_STACKS && request->native)
		return fail_hint(err, -ENOTSUP, "leave out --native",
				 "an SDK target captures its own stack, which has no native frame");
	if (request->command == COMMAND_EXITS &&
	    !read_text(plan->vm.module->binary, FIELD(found, exit_note), note, sizeof(note)) &&
	    note[0])
		plan_warn(plan, "%s", note);
	return 0;
}

static void warn_of_others(struct plan *plan)
{
	struct found_note found;

	vec_each(module, &plan->vm.target->modules)
		if (module != plan->vm.module && find_note(module->binary, &found))
			plan_warn(plan, "%s has an SDK of its own, which is not traced",
				  module->path);
}

static int plan_sdk(struct plan *plan, const struct request *request, struct error *err)
{
	static const char *const objects[COMMAND_COUNT] = { "sdk_ops", "sdk_calls", "sdk_exits",
							    "sdk_stacks", "sdk_trace" };
	struct sdk_config *config = plan_use(plan, objects[request->command], sizeof(*config));
	struct sdk_plan *sdk = xcalloc(1, sizeof(*sdk));
	struct found_note found;

	plan->state = sdk;
	find_note(plan->vm.module->binary, &found);
	if (found.note.abi != SDK_ABI)
		return fail_hint(
			err, -EPROTO, "upgrade vmscope",
			"%s speaks version %u of the SDK's ABI, and this vmscope knows only %u",
			plan->vm.target->label, found.note.abi, SDK_ABI);
	*config = (struct sdk_config){ measure_event_ns(), CELL_NS,
				       NS_PER_SECOND / (request->rate ?: 1) };
	sdk->process = found.address + found.note.process;
	plan->sampler = request->command == COMMAND_STACKS ? "on_tick" : NULL;
	plan->native = request->command == COMMAND_EXITS;
	warn_of_others(plan);
	return read_table(plan, FIELD(&found, op_names), SDK_MAX_OPS, "opcodes", add_op, err)
		       ?: read_table(plan, FIELD(&found, reason_names), MAX_REASONS, "exit reasons", add_reason, err)
		       ?: check_hooks(plan, request, &found, err) ?: add_probes(plan, request, err);
}

static const struct offer offers[] = {
	{ COMMAND_OPS, SOURCE_SDK, plan_sdk },
	{ COMMAND_CALLS, SOURCE_SDK, plan_sdk },
	{ COMMAND_EXITS, SOURCE_SDK, plan_sdk },
	{ COMMAND_STACKS, SOURCE_SDK, plan_sdk },
	{ 0 },
};

ADAPTER(sdk, .detect = detect, .offers = offers, .first = true);
