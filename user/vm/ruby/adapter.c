/* The adapter for unmodified CRuby. */
#include "vm/ruby/ruby.h"

#include <errno.h>
#include <string.h>

#include "elf/x86.h"
#include "vm/dispatch/dispatch.h"

#define COMPILED_OP "(compiled)"
#define MAX_HANDLER_BYTES 1024

static bool detect(struct vm *vm, const struct request *request)
{
	struct symbol version;

	(void)request;
	vm->module = target_find_export(vm->target, "ruby_version", &version);
	if (!vm->module)
		return false;
	strcpy(vm->name, "ruby");
	if (binary_read_string(vm->module->binary, version.address, vm->version,
			       sizeof(vm->version)))
		vm->version[0] = '\0';
	return true;
}

static int plan_stacks(struct plan *plan, const struct request *request, struct error *err)
{
	(void)request;
	plan->sampler = "ruby_stack";
	return ruby_prepare(plan, err) ?: ruby_find_context(plan, err);
}

static bool moves_the_pc(const char *op)
{
	return !strcmp(op, "jump") || !strncmp(op, "branch", strlen("branch"));
}

/* Appends code that a handler jumps to, unless it is known. */
static void add_arm(struct ruby_config *config, size_t *count, uint64_t address, uint16_t opcode)
{
	for (size_t i = 0; i < *count; i++)
		if (address - config->handlers[i].address <= config->handlers[i].size)
			return;
	if (*count < RUBY_MAX_HANDLERS)
		config->handlers[(*count)++] =
			(struct ruby_handler){ .address = address, .opcode = opcode };
}

/* What follows a handler's first unconditional jump may be part of any other, and for a sample
 * there the pc decides. It cannot for a jump or a branch, so their arms are measured too. */
static void measure_handlers(struct plan *plan)
{
	struct x86_decoder *decoder = x86_open(plan->vm.module->binary);
	struct ruby_config *config = plan->config;
	size_t count = plan->ops.count;

	for (size_t i = 0; i < count; i++) {
		struct ruby_handler *handler = &config->handlers[i];
		bool with_arms =
			handler->words && moves_the_pc(plan->ops.items[handler->opcode].name);
		const cs_insn *insn;

		do {
			insn = x86_decode(decoder, (uint64_t)handler->address + handler->size);
			if (!insn)
				break;
			handler->size += insn->size;
			if (with_arms && insn->id != X86_INS_CALL && x86_branch_target(insn))
				add_arm(config, &count, x86_branch_target(insn), handler->opcode);
		} while (insn->id != X86_INS_JMP && insn->id != X86_INS_RET &&
			 handler->size < MAX_HANDLER_BYTES);
	}
	x86_close(decoder);
	ruby_sort_handlers(config);
}

static void watch_samples(struct plan *plan, const struct process *proc)
{
	if (ruby_jit_is_on(&plan->vm, proc))
		plan_warn(plan,
			  "A JIT is on. Its code runs no opcodes, and is counted as " COMPILED_OP
			  ".");
}

static int plan_sampled_ops(struct plan *plan, const struct request *request, struct error *err)
{
	struct ruby_config *config;
	int code;

	if (request->pairs)
		return fail_hint(err, -ENOTSUP, "leave out --pairs",
				 "a sample of Ruby sees one opcode, and not the next");
	code = ruby_prepare(plan, err) ?: ruby_find_context(plan, err);
	if (code)
		return code;
	measure_handlers(plan);
	config = plan->config;
	config->compiled_op = plan->ops.count;
	vec_push(&plan->ops, (struct op_name){ .name = xstrdup(COMPILED_OP) });
	plan->sampler = "ruby_op";
	plan->watch = watch_samples;
	return 0;
}

static void watch_dispatches(struct plan *plan, const struct process *proc)
{
	if (ruby_jit_is_on(&plan->vm, proc))
		plan_warn(plan, "A JIT is on. Its code dispatches no opcodes, and is not counted.");
}

static int plan_exact_ops(struct plan *plan, const struct request *request, struct error *err)
{
	int code = ruby_check_version(plan, err) ?: ruby_name_ops(plan, err);

	if (code)
		return code;
	plan->watch = watch_dispatches;
	return dispatch_plan(plan, &plan->vm, request,
			     &(struct dispatch_table){ .count = plan->ops.count }, err);
}

static const struct offer offers[] = {
	{ COMMAND_STACKS, SOURCE_SAMPLE, .plan = plan_stacks },
	{ COMMAND_OPS, SOURCE_SAMPLE, .plan = plan_sampled_ops },
	{ COMMAND_OPS, SOURCE_UPROBE, .plan = plan_exact_ops },
	{ COMMAND_EXITS, SOURCE_UPROBE, .plan = ruby_plan_exits },
	{ 0 },
};

ADAPTER(ruby, .detect = detect, .offers = offers);
