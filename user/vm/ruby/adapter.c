/* The adapter for unmodified CRuby. */
#include "vm/ruby/ruby.h"

#include <errno.h>
#include <string.h>

#include "arch/references.h"
#include "elf/functions.h"
#include "proc/tls.h"
#include "vm/dispatch/dispatch.h"
#include "vm/ruby/stats.h"

#define COMPILED_OP "(compiled)"

/* A VM that switches fibers, or that is starting or ending, can fail one check. */
#define CHECKS 3

struct state {
	bool is_sound;
	unsigned failures;
	struct ruby_stats stats;
};

static bool detect(struct vm *vm, const struct request *request)
{
	struct symbol version;

	vm->module = request->probes.count
			     ? NULL
			     : target_find_export(vm->target, "ruby_version", &version);
	if (!vm->module)
		return false;
	strcpy(vm->name, "ruby");
	if (binary_read_string(vm->module->binary, version.address, vm->version,
			       sizeof(vm->version)))
		vm->version[0] = '\0';
	return true;
}

static int inspect(struct build *build, const struct vm *vm, struct error *err)
{
	struct ruby_build *ruby = build->facts = xcalloc(1, sizeof(*ruby));
	int code = ruby_pick_layout(build, vm, err) ?: ruby_find_handlers(ruby, vm, err);

	if (!code)
		ruby_find_variables(ruby, vm->module->binary);
	return code;
}

int ruby_lacks(const struct vm *vm, const char *what, struct error *err)
{
	return fail_hint(err, -ENOTSUP, "a newer vmscope may know this build",
			 "%s: cannot find %s in %s", vm_title(vm).text, what,
			 module_name(vm->module));
}

void ruby_add_function(address_list *functions, struct binary *bin, uint64_t address)
{
	struct extent function = function_around(bin, address);

	vec_each(known, functions)
		if (*known == function.address)
			return;
	if (function.size)
		vec_push(functions, function.address);
}

struct extent ruby_find_loop(const struct vm *vm)
{
	return function_around(vm->module->binary, ruby_handler_of(ruby_build_of(vm), "leave"));
}

void ruby_add_callers(address_list *functions, struct binary *bin, uint64_t loop)
{
	address_list calls = { 0 };

	references_calls(bin, loop, &calls);
	vec_each(call, &calls)
		ruby_add_function(functions, bin, *call);
	vec_free(&calls);
}

static void name_ops(struct plan *plan, const struct ruby_build *ruby)
{
	for (size_t op = 0; op < ruby->op_count; op++)
		vec_push(&plan->ops, (struct op_name){ .name = xstrdup(ruby->op_names[op]) });
}

int ruby_prepare(struct plan *plan, const char *object, const struct vm *vm, struct error *err)
{
	const struct ruby_build *ruby = ruby_build_of(vm);
	struct ruby_config *config = plan_use(plan, object, sizeof(*config));

	*config = ruby->config;
	name_ops(plan, ruby);
	if (!config->vm_pointer || !ruby->object_class || !ruby->boot_finished)
		return ruby_lacks(vm, "the VM's state", err);
	if (!config->id_names)
		return ruby_lacks(vm, "the names of methods", err);
	if (!config->layout.class.classpath && !config->class_path_id)
		return ruby_lacks(vm, "the names of classes", err);
	return 0;
}

static int plan_sampled_ops(struct plan *plan, const struct vm *vm, const struct request *request,
			    struct error *err)
{
	struct ruby_config *config;
	int code;

	if (request->pairs)
		return fail_hint(err, -ENOTSUP, "leave out --pairs",
				 "a sample of Ruby sees one opcode, and not the next");
	code = ruby_prepare(plan, "ruby", vm, err);
	if (code)
		return code;
	config = plan->config;
	ruby_measure_handlers(ruby_build_of(vm), vm->module->binary, config);
	config->compiled_op = plan->ops.count;
	vec_push(&plan->ops, (struct op_name){ .name = xstrdup(COMPILED_OP) });
	plan->sampler = "ruby_op";
	return 0;
}

static int plan_exact_ops(struct plan *plan, const struct vm *vm, const struct request *request,
			  struct error *err)
{
	const struct ruby_build *ruby = ruby_build_of(vm);
	struct dispatch_table table = { .count = ruby->op_count, .address = ruby->dispatch_table };

	name_ops(plan, ruby);
	return dispatch_plan(plan, vm, request, &table, err);
}

/* `--source usdt` is given the same events, without the probes that usdt.c warns of. */
static int plan_calls_for_usdt(struct plan *plan, const struct vm *vm,
			       const struct request *request, struct error *err)
{
	plan->source = SOURCE_UPROBE;
	plan->notice =
		xstrdup("Ruby's own method probes can crash it, so uprobes are used instead");
	return ruby_plan_calls(plan, vm, request, err);
}

static bool counts_dispatches(const struct instance *instance)
{
	return instance->request->command == COMMAND_OPS && !instance->plan->sampler;
}

static void watch_jit(struct instance *instance)
{
	enum command command = instance->request->command;

	if (command == COMMAND_EXITS && ruby_jit_is_on(instance))
		instance_silence(instance, NULL);
	if (command == COMMAND_STACKS && ruby_any_jit_is_on(instance) &&
	    !((struct ruby_config *)instance->config)->own.text_size)
		instance->status.measures &= ~MEASURE_JIT;
	if (command == COMMAND_OPS && instance->plan->sampler && ruby_jit_is_on(instance))
		instance_warn(
			instance,
			"A JIT is on. Its code runs no opcodes, and is counted as " COMPILED_OP
			".");
	if (counts_dispatches(instance) && ruby_any_jit_is_on(instance))
		instance_warn(instance,
			      "A JIT is on. Its code dispatches no opcodes, and is not counted.");
	if (follows_frames(command) && ruby_any_jit_is_on(instance)) {
		instance_warn(
			instance,
			"A JIT is on. The calls and returns that its code makes are not seen, "
			"so counts are too low and times are not true; `stacks` sees them.");
		instance->status.incomplete = true;
	}
}

/* False, with `err` filled in, once the layout has failed too often. */
static bool check_layout(struct instance *instance, struct error *err)
{
	struct state *state = instance->state;
	enum ruby_verdict verdict;
	struct error failure;

	if (state->is_sound)
		return true;
	verdict = ruby_check(instance, &failure);
	state->is_sound = verdict == RUBY_SOUND;
	if (verdict != RUBY_UNSOUND || ++state->failures < CHECKS)
		return true;
	*err = failure;
	return false;
}

static int find_current_ec(struct instance *instance, struct error *err)
{
	const struct ruby_build *ruby = ruby_build_of(&instance->vm);
	struct ruby_config *config = instance->config;

	if (!ruby->has_current_ec)
		return ruby_lacks(&instance->vm, "ruby_current_ec", err);
	return tls_variable(instance->vm.target, instance->vm.module, ruby->current_ec,
			    &config->current_ec, err);
}

static int attach(struct instance *instance, struct error *err)
{
	struct state *state = instance->state = xcalloc(1, sizeof(*state));
	enum command command = instance->request->command;
	int code = 0;

	state->is_sound = counts_dispatches(instance); /* which needs no layout */
	for (int i = 0; i < CHECKS; i++)
		if (!check_layout(instance, err))
			return -ENOTSUP;
	if (instance->plan->sampler || command == COMMAND_EXITS)
		code = find_current_ec(instance, err);
	if (!code && command == COMMAND_EXITS)
		code = ruby_expect_jit(instance, err);
	if (!code && command == COMMAND_EXITS)
		ruby_stats_open(&state->stats, instance);
	watch_jit(instance);
	return code;
}

static void poll(struct instance *instance)
{
	if (check_layout(instance, &instance->status.refusal))
		watch_jit(instance);
	if (instance->request->command == COMMAND_EXITS)
		ruby_stats_read(&((struct state *)instance->state)->stats, instance);
}

static void report(struct instance *instance, struct recording *rec)
{
	ruby_stats_report(&((struct state *)instance->state)->stats, rec);
}

static void detach(struct instance *instance)
{
	ruby_stats_free(&((struct state *)instance->state)->stats);
}

static const struct offer offers[] = {
	{ COMMAND_STACKS, SOURCE_SAMPLE, .make = ruby_plan_stacks },
	{ COMMAND_OPS, SOURCE_SAMPLE, .make = plan_sampled_ops },
	{ COMMAND_OPS, SOURCE_UPROBE, .make = plan_exact_ops },
	{ COMMAND_CALLS, SOURCE_UPROBE, .make = ruby_plan_calls },
	{ COMMAND_CALLS, SOURCE_USDT, .make = plan_calls_for_usdt },
	{ COMMAND_EXITS, SOURCE_UPROBE, .make = ruby_plan_exits },
	{ 0 },
};

ADAPTER(ruby, .detect = detect, .inspect = inspect, .offers = offers, .attach = attach,
	.poll = poll, .describe = ruby_describe, .line = ruby_line, .threads = ruby_threads,
	.tasks = ruby_fibers, .report = report, .detach = detach);
