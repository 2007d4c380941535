/* Any VM that has include/vmscope.h compiled in. Its ELF note leads to its name and tables, and
 * the probes that a plan attaches decide what it records. */
#include "vm/sdk/sdk.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "bpf/vm/sdk/abi.h"
#include "elf/usdt.h"
#include "vm/sdk/arch/arch.h"

#define MAX_LABEL 256
#define MAX_REASONS 4096
#define CELL_NS 6 /* what counting a place was measured to cost Lua */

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

/* Adds the sites of one of the SDK's probes. False if it has none. */
static bool find_sites(struct binary *bin, const char *name, const char *program, site_list *found)
{
	size_t before = found->count;
	usdt_sites sites = { 0 };

	usdt_read_sites(bin, &sites);
	vec_each(site, &sites)
		if (!strcmp(site->provider, "vmscope") && !strcmp(site->name, name) &&
		    !strcmp(site->arguments, SDK_PROBE_ARGUMENTS) && site->semaphore)
			vec_push(found,
				 (struct site){ program, site->address, site->semaphore, 0 });
	usdt_sites_free(&sites);
	return found->count > before;
}

static int refuse_probe(const struct vm *vm, const char *name, struct error *err)
{
	return fail_hint(err, -ENOENT, "keep the .note.stapsdt section when you strip it",
			 "%s has the SDK's note, but not its probe vmscope:%s", vm->target->label,
			 name);
}

static int inspect(struct build *build, const struct vm *vm, struct error *err)
{
	struct sdk_build *sdk = build->facts = xcalloc(1, sizeof(*sdk));
	struct found_note found;

	find_note(vm->module->binary, &found);
	if (found.note.abi != SDK_ABI)
		return fail_hint(
			err, -EPROTO, "upgrade vmscope",
			"%s speaks version %u of the SDK's ABI, and this vmscope knows only %u",
			vm->target->label, found.note.abi, SDK_ABI);
	sdk->vm = found.address + found.note.vm;
	sdk->process = found.address + found.note.process;
	if (!find_sites(vm->module->binary, "adopt", "calibrate", &sdk->adopt))
		return refuse_probe(vm, "adopt", err);
	return 0;
}

static void forget(struct build *build)
{
	vec_free(&((struct sdk_build *)build->facts)->adopt);
}

#define VM_FIELD(vm, name) (sdk_build_of(vm)->vm + offsetof(struct sdk_vm, name))

/* Calls `add` with each name of a table, or with NULL where it has a hole. `field` is the address
 * of the table's pointer, and its length follows that. */
static int read_table(struct plan *plan, const struct vm *vm, uint64_t field, uint64_t most,
		      const char *what, void (*add)(struct plan *, char *), struct error *err)
{
	struct binary *bin = vm->module->binary;
	uint64_t table = 0, count = 0;
	char name[MAX_LABEL];
	int code =
		binary_read_pointer(bin, field, &table) ?: binary_read(bin, field + 8, &count, 8);

	if (!code && count > most)
		return fail_hint(err, -E2BIG, "check the table given to VMSCOPE_DEFINE",
				 "%s declares %llu %s; the limit is %llu", vm->target->label,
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
				 vm->target->label);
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

static int add_probes(struct plan *plan, const struct vm *vm, const struct request *request,
		      struct error *err)
{
	enum command command = request->command;
	bool cells = request->by_function || request->pairs;
	const struct probe_use uses[] = {
		{ "places", "on_switch", request->grain },
		{ "ops", "on_ops", command == COMMAND_OPS && !cells },
		{ "cells", "on_cells", command == COMMAND_OPS && cells },
		{ "frames", "on_frames", command == COMMAND_CALLS || command == COMMAND_TRACE },
		{ "steps", "on_switch", request->trace_ops },
		{ "eager", "on_switch", request->eager },
		{ "exits", "on_exits", command == COMMAND_EXITS },
		{ "sample", "on_sample", command == COMMAND_STACKS },
		{ "follow", "on_switch", request->children },
		{ "finish", "on_finish", true },
	};

	for (size_t i = 0; i < ARRAY_SIZE(uses); i++)
		if (uses[i].wanted &&
		    !find_sites(vm->module->binary, uses[i].name, uses[i].program, &plan->sites))
			return refuse_probe(vm, uses[i].name, err);
	return 0;
}

static bool has_field(const struct vm *vm, uint64_t address)
{
	uint64_t pointer = 0;

	return !binary_read_pointer(vm->module->binary, address, &pointer) && pointer;
}

/* The header that brought this probe also lengthened the struct. */
static bool has_places(const struct vm *vm)
{
	site_list sites = { 0 };
	bool found = find_sites(vm->module->binary, "places", "on_switch", &sites);

	vec_free(&sites);
	return found;
}

static bool is_sampled_outside(const struct vm *vm)
{
	uint32_t flag;

	return has_places(vm) &&
	       !binary_read(vm->module->binary, VM_FIELD(vm, sampled_outside), &flag,
			    sizeof(flag)) &&
	       flag;
}

static void read_forms(struct plan *plan, const struct vm *vm)
{
	uint8_t forms[UINT8_MAX + 1];
	size_t count = plan->ops.count < sizeof(forms) ? plan->ops.count : sizeof(forms);
	uint64_t table;

	if (!has_places(vm) ||
	    binary_read_pointer(vm->module->binary, VM_FIELD(vm, op_forms), &table) || !table ||
	    binary_read(vm->module->binary, table, forms, count))
		return;
	for (size_t op = 0; op < count; op++)
		if (plan->ops.items[op].name && forms[op] != op && forms[op] < count) {
			plan->ops.items[op].tier = "specialized";
			plan->ops.items[forms[op]].tier = "generic";
		}
}

static int check_hooks(struct plan *plan, const struct vm *vm, const struct request *request,
		       struct error *err)
{
	char note[1024];

	if (request->grain && !has_places(vm))
		return fail_hint(
			err, -ENOTSUP, "build it with the latest vmscope.h, or use --by function",
			"the SDK in %s does not count opcodes by their place", vm->target->label);
	if (request->command == COMMAND_STACKS && request->source < 0 && is_sampled_outside(vm))
		return fail_hint(err, -ENOTSUP, "add --source sdk",
				 "%s leaves its stacks to an adapter, and none can read them",
				 vm->target->label);
	if (request->command == COMMAND_STACKS && !has_field(vm, VM_FIELD(vm, stack)))
		return fail_hint(err, -ENOTSUP, "docs/sdk.md shows how to add it",
				 "%s gives the SDK no `stack` callback", vm->target->label);
	if (request->command == COMMAND_STACKS && request->native)
		return fail_hint(err, -ENOTSUP, "leave out --native",
				 "an SDK target captures its own stack, which has no native frame");
	if (request->command == COMMAND_EXITS &&
	    !read_text(vm->module->binary, VM_FIELD(vm, exit_note), note, sizeof(note)) && note[0])
		plan_warn(plan, "%s", note);
	return 0;
}

static int make_plan(struct plan *plan, const struct vm *vm, const struct request *request,
		     struct error *err)
{
	static const char *const objects[COMMAND_COUNT] = { "sdk_ops", "sdk_calls", "sdk_exits",
							    "sdk_stacks", "sdk_trace" };
	struct sdk_config *config = plan_use(plan, objects[request->command], sizeof(*config));
	int code;

	*config = (struct sdk_config){ measure_event_ns(), CELL_NS,
				       NS_PER_SECOND / (request->rate ?: 1) };
	plan->sampler = request->command == COMMAND_STACKS ? "on_tick" : NULL;
	plan->native = request->command == COMMAND_EXITS;
	plan->batched = plan->traces_exits = true;
	code = read_table(plan, vm, VM_FIELD(vm, op_names), SDK_MAX_OPS, "opcodes", add_op, err);
	if (!code)
		code = read_table(plan, vm, VM_FIELD(vm, reason_names), MAX_REASONS, "exit reasons",
				  add_reason, err);
	read_forms(plan, vm);
	return code ?: check_hooks(plan, vm, request, err) ?: add_probes(plan, vm, request, err);
}

static int attach(struct instance *instance, struct error *err __attribute__((unused)))
{
	struct found_note found;

	vec_each(module, &instance->vm.target->modules)
		if (module != instance->vm.module && find_note(module->binary, &found))
			instance_warn(instance, "%s has an SDK of its own, which is not traced",
				      module->path);
	return 0;
}

static const struct offer offers[] = {
	{ COMMAND_OPS, SOURCE_SDK, .make = make_plan },
	{ COMMAND_CALLS, SOURCE_SDK, .make = make_plan },
	{ COMMAND_EXITS, SOURCE_SDK, .make = make_plan },
	{ COMMAND_STACKS, SOURCE_SDK, .make = make_plan },
	{ 0 },
};

ADAPTER(sdk, .detect = detect, .inspect = inspect, .forget = forget, .offers = offers,
	.attach = attach, .poll = sdk_poll, .detach = sdk_detach, .batches = &sdk_batches,
	.first = true);
