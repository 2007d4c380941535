/* node, on V8. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "arch/eval.h"
#include "proc/tls.h"
#include "vm/native/native.h"
#include "vm/v8/exits.h"
#include "vm/v8/layout.h"
#include "vm/v8/names.h"
#include "vm/v8/samples.h"

#define MAX_ACCESSOR_STEPS 32
#define FIRST_MAJOR_WITH_BREAKABLE 14 /* a second flag of each source position */
#define FIRST_MAJOR_WITH_MAGLEV 12
#define FIRST_MAJOR_WITH_MAGLEV_POSITIONS 14
#define BYTECODE_SIZES "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"

struct release {
	uint32_t major, minor;
};

/* Of V8, in node 20, 22, 24 and 26. */
static const struct release tested_releases[] = { { 11, 3 }, { 12, 4 }, { 13, 6 }, { 14, 6 } };

struct facts {
	struct v8_layout layout;
	struct v8_compilers compilers;
	bool maglev_lacks_positions;
};

/* 0 if the binary does not export it. */
static uint32_t exported_number(struct binary *bin, const char *name)
{
	struct symbol symbol;
	uint32_t value;

	if (!binary_export(bin, name, &symbol) ||
	    binary_read(bin, symbol.address, &value, sizeof(value)))
		return 0;
	return value;
}

static struct release read_release(struct binary *bin)
{
	return (struct release){ exported_number(bin, "_ZN2v88internal7Version6major_E"),
				 exported_number(bin, "_ZN2v88internal7Version6minor_E") };
}

/* napi_get_node_version(env, &result) stores the address of three numbers. */
static bool read_node_version(struct binary *bin, uint32_t version[3])
{
	struct eval *eval =
		eval_export(bin, "napi_get_node_version", EVAL_EACH_ONCE, MAX_ACCESSOR_STEPS);
	const struct insn *insn;
	uint64_t address = 0;

	while (!address && (insn = eval_next(eval)))
		if (insn->kind == INSN_MOVE &&
		    value_is_start(eval_address(eval, &insn->to), convention.arguments[1]))
			value_is_number(eval_outcome(eval), &address);
	eval_close(eval);
	return address && !binary_read(bin, address, version, 3 * sizeof(*version));
}

static bool detect(struct vm *vm, const struct request *request)
{
	struct symbol symbol;
	struct release v8;
	uint32_t node[3];

	(void)request;
	vm->module = target_find_export(vm->target, "_ZN4node5StartEiPPc", &symbol);
	if (!vm->module)
		return false;
	strcpy(vm->name, "node");
	if (read_node_version(vm->module->binary, node)) {
		snprintf(vm->version, sizeof(vm->version), "%u.%u.%u", node[0], node[1], node[2]);
		return true;
	}
	v8 = read_release(vm->module->binary);
	if (v8.major)
		snprintf(vm->version, sizeof(vm->version), "with V8 %u.%u", v8.major, v8.minor);
	return true;
}

static int inspect(struct build *build, const struct vm *vm, struct error *err)
{
	struct facts *facts = build->facts = xcalloc(1, sizeof(*facts));
	struct release own = read_release(vm->module->binary);
	int code;

	build->verified = false;
	for (size_t i = 0; i < ARRAY_SIZE(tested_releases); i++)
		build->verified |= !memcmp(&own, &tested_releases[i], sizeof(own));
	facts->compilers = v8_find_compilers(vm->module->binary);
	facts->maglev_lacks_positions = own.major >= FIRST_MAJOR_WITH_MAGLEV &&
					own.major < FIRST_MAJOR_WITH_MAGLEV_POSITIONS;
	code = v8_read_layout(vm, &facts->layout, err);
	facts->layout.flag_bits = own.major < FIRST_MAJOR_WITH_BREAKABLE ? 1 : 2;
	return code;
}

static void use_config(struct plan *plan, const struct vm *vm)
{
	struct v8_config *config = plan_use(plan, "v8", sizeof(*config));
	const struct facts *facts = vm->build->facts;
	struct binary *bin = vm->module->binary;
	struct extent text = { 0 };
	struct symbol sizes;

	config->layout = facts->layout;
	config->maglev_lacks_positions = facts->maglev_lacks_positions;
	binary_section(bin, ".text", &text);
	config->text = text.address;
	config->text_size = text.size;
	if (binary_symbol(bin, BYTECODE_SIZES, &sizes) &&
	    sizes.size <= sizeof(config->bytecode_sizes))
		for (size_t scale = 0, each = sizes.size / V8_SCALES; scale < V8_SCALES; scale++)
			binary_read(bin, sizes.address + scale * each,
				    config->bytecode_sizes[scale], each);
	else
		plan_warn(plan, "This node is stripped of its table of bytecodes, so functions "
				"that run as baseline code have no line.");
}

static int plan_samples(struct plan *plan, const struct vm *vm, const struct request *request,
			struct error *err)
{
	uint64_t offset;

	if (request->pairs)
		return fail_hint(err, -ENOTSUP, "leave out --source",
				 "samples cannot tell which opcode follows which");
	if (!eval_first_thread_local(vm->module->binary, "_ZN2v87Isolate13TryGetCurrentEv",
				     MAX_ACCESSOR_STEPS, &offset))
		return fail(err, -ENOTSUP, "%s cannot be sampled: its isolates cannot be found",
			    vm_title(vm).text);
	use_config(plan, vm);
	if (request->command == COMMAND_STACKS)
		v8_plan_stacks(plan, vm);
	else if (v8_plan_ops(plan, vm, err))
		return -ENOTSUP;
	return tls_variable(vm->target, vm->module, offset,
			    &((struct v8_config *)plan->config)->isolate, err);
}

static int attach(struct instance *instance, struct error *err)
{
	(void)err;
	native_mention(instance);
	return 0;
}

static int plan_exits(struct plan *plan, const struct vm *vm, const struct request *request,
		      struct error *err)
{
	(void)request;
	use_config(plan, vm);
	return v8_add_exits(plan, vm, err);
}

static void poll(struct instance *instance)
{
	const struct facts *facts = instance->vm.build->facts;

	if (instance->request->command == COMMAND_EXITS)
		v8_watch_compilers(instance, &facts->compilers);
}

static uint32_t line(struct instance *instance, const struct raw_code *code, uint32_t offset)
{
	const struct v8_config *config = instance->config;

	if (!offset && config->maglev_lacks_positions)
		instance_warn(instance,
			      "In this node, frames of Maglev's code have no line, and "
			      "the functions that it inlined no frame; --no-maglev avoids that.");
	return v8_line(instance, code, offset);
}

static const struct offer offers[] = {
	{ COMMAND_EXITS, SOURCE_UPROBE, .make = plan_exits },
	{ COMMAND_STACKS, SOURCE_SAMPLE, .make = plan_samples },
	{ COMMAND_OPS, SOURCE_SAMPLE, .make = plan_samples },
	{ 0 },
};

ADAPTER(v8, .detect = detect, .fit = native_defer, .attach = attach, .inspect = inspect,
	.offers = offers, .poll = poll, .describe = v8_describe, .line = line);
