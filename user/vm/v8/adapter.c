/* node, on V8. */
#include <stdio.h>
#include <string.h>

#include "arch/eval.h"
#include "vm/adapter.h"
#include "vm/v8/exits.h"
#include "vm/v8/layout.h"
#include "vm/v8/names.h"

#define MAX_ACCESSOR_STEPS 32

struct release {
	uint32_t major, minor;
};

/* Of V8, in node 20, 22, 24 and 26. */
static const struct release tested_releases[] = { { 11, 3 }, { 12, 4 }, { 13, 6 }, { 14, 6 } };

struct facts {
	struct v8_layout layout;
	struct v8_compilers compilers;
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

	build->verified = false;
	for (size_t i = 0; i < ARRAY_SIZE(tested_releases); i++)
		build->verified |= !memcmp(&own, &tested_releases[i], sizeof(own));
	facts->compilers = v8_find_compilers(vm->module->binary);
	return v8_read_layout(vm, &facts->layout, err);
}

static int plan_exits(struct plan *plan, const struct vm *vm, const struct request *request,
		      struct error *err)
{
	struct v8_config *config = plan_use(plan, "v8", sizeof(*config));

	(void)request;
	config->layout = ((const struct facts *)vm->build->facts)->layout;
	return v8_add_exits(plan, vm, err);
}

static void poll(struct instance *instance)
{
	const struct facts *facts = instance->vm.build->facts;

	if (instance->request->command == COMMAND_EXITS)
		v8_watch_compilers(instance, &facts->compilers);
}

static const struct offer offers[] = {
	{ COMMAND_EXITS, SOURCE_UPROBE, .make = plan_exits },
	{ 0 },
};

ADAPTER(v8, .detect = detect, .inspect = inspect, .offers = offers, .poll = poll,
	.describe = v8_describe, .line = v8_line);
