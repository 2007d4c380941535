/* Unmodified PHP, as CLI, FPM, CGI or libphp: sampled stacks and opcodes. */
#include "vm/php/php.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "elf/constants.h"
#include "elf/x86.h"

#define LOOKS_FOR_JIT 20
#define VERSION_PREFIX "X-Powered-By: PHP/"
#define SHORT_FUNCTION 8 /* instructions */

bool php_layout_fill(const struct layout_table *table, struct php_config *config)
{
	static const struct layout_field fields[] = {
#define FIELD(member, names) LAYOUT_FIELD(struct php_config, member, names)
		FIELD(layout.current_frame, "zend_executor_globals.current_execute_data"),
		FIELD(layout.vm_stack, "zend_executor_globals.vm_stack"),
		FIELD(layout.exception_ops, "zend_executor_globals.exception_op"),
		FIELD(layout.opline_before_exception,
		      "zend_executor_globals.opline_before_exception"),
		FIELD(layout.op_count, "zend_op_array.last"),
		FIELD(layout.ops, "zend_op_array.opcodes"),
		FIELD(layout.file, "zend_op_array.filename"),
		FIELD(layout.first_line, "zend_op_array.line_start"),
		FIELD(layout.waits_past_yield, "waits_past_yield"),
		FIELD(opcodes, "opcodes"),
	};

	return !layout_fill(table, fields, ARRAY_SIZE(fields), config);
}

static const char *const extra_ops[] = {
	[PHP_JIT_CODE] = "[jit code]",
	[PHP_UNKNOWN_OP] = "[unknown]",
};

static bool detect(struct vm *vm, const struct request *request)
{
	struct symbol symbol;

	(void)request;
	vm->module = target_find_export(vm->target, "zend_get_opcode_name", &symbol);
	if (!vm->module)
		return false;
	strcpy(vm->name, "php");
	constants_find_version(vm->module->binary, VERSION_PREFIX, vm->version,
			       sizeof(vm->version));
	return true;
}

/* The first constant that a short exported function uses: with `immediate` a number that it moves
 * to a register, else the address of a table. 0 if there is none. */
static uint64_t first_constant(struct binary *bin, const char *function, bool immediate)
{
	struct x86_decoder *decoder = x86_open(bin);
	struct symbol symbol;
	uint64_t found = 0, at = binary_export(bin, function, &symbol) ? symbol.address : 0;

	for (int i = 0; at && !found && i < SHORT_FUNCTION; i++) {
		const cs_insn *insn = x86_decode(decoder, at);
		const cs_x86_op *source;

		if (!insn || insn->id == X86_INS_RET)
			break;
		at += insn->size;
		source = &insn->detail->x86.operands[1];
		if (insn->id != X86_INS_MOV && insn->id != X86_INS_LEA)
			continue;
		if (immediate && source->type == X86_OP_IMM)
			found = source->imm;
		else if (!immediate && source->type == X86_OP_MEM)
			found = source->mem.disp + (source->mem.base == X86_REG_RIP ? at : 0);
	}
	x86_close(decoder);
	return found;
}

/* Numbers that are not in use have no name. */
static bool name_opcodes(struct plan *plan, unsigned count)
{
	struct binary *bin = plan->vm.module->binary;
	uint64_t table = first_constant(bin, "zend_get_opcode_name", false), text;
	char name[64];

	for (unsigned op = 0; op < count; op++) {
		if (!table || binary_read_pointer(bin, table + op * sizeof(text), &text))
			return false;
		if (!text)
			snprintf(name, sizeof(name), "opcode %u", op);
		else if (binary_read_string(bin, text, name, sizeof(name)))
			return false;
		vec_push(&plan->ops, (struct op_name){ .name = xstrdup(name) });
	}
	for (size_t i = 0; i < ARRAY_SIZE(extra_ops); i++)
		vec_push(&plan->ops, (struct op_name){ .name = xstrdup(extra_ops[i]) });
	return !strcmp(plan->ops.items[0].name, "ZEND_NOP");
}

static const char *part_text(const struct raw_code *code, enum php_part part)
{
	return code->parts[part].bytes ? code->parts[part].bytes : "?";
}

/* As PHP's own backtraces name them. */
static const struct frame *describe(struct instance *instance, const struct raw_code *code,
				    struct symbols *symbols)
{
	struct php_facts facts = { .has_name = true };
	const struct frame *frame;
	char *name;

	(void)instance;
	if (code->parts[PHP_PART_FACTS].size == sizeof(facts))
		memcpy(&facts, code->parts[PHP_PART_FACTS].bytes, sizeof(facts));
	name = xasprintf("%s%s%s", facts.has_class ? part_text(code, PHP_PART_CLASS) : "",
			 facts.has_class ? "::" : "",
			 facts.has_name ? part_text(code, PHP_PART_NAME) : "{main}");
	frame = symbols_frame(symbols,
			      (struct frame){ name, code->parts[PHP_PART_FILE].bytes,
					      facts.first_line, .builtin = facts.builtin });
	free(name);
	return frame;
}

int php_plan(struct plan *plan, struct error *err)
{
	const struct vm *vm = &plan->vm;
	bool verified;
	const struct layout_table *table =
		layout_pick(layout_tables, "php", vm->version, "", &verified);
	struct binary *bin = vm->module->binary;
	struct php_config *config;
	struct symbol globals;

	if (!verified)
		return fail_hint(err, -ENOTSUP, "run it on PHP 8.2 or 8.5",
				 "%s is php %s, whose layouts vmscope does not know",
				 vm->target->label,
				 vm->version[0] ? vm->version : "of an unknown version");
	if (!binary_export(bin, "executor_globals", &globals))
		return fail_hint(
			err, -ENOTSUP, "use a build whose `php -v` says NTS",
			"%s is a thread-safe (ZTS) build of php %s, which vmscope cannot read",
			vm->target->label, vm->version);
	config = plan_use(plan, "php", sizeof(*config));
	config->executor_globals = globals.address;
	config->registers = first_constant(bin, "zend_gcc_global_regs", true);
	if (!php_layout_fill(table, config) || !name_opcodes(plan, config->opcodes))
		return fail(err, -ENOEXEC, "%s: cannot find the opcodes' names in %s",
			    vm_title(vm).text, module_name(vm->module));
	return 0;
}

bool php_has_started(const struct plan *plan, const struct process *proc)
{
	const struct php_config *config = plan->config;
	uint64_t globals = plan->vm.module->bias + config->executor_globals, stack;

	return !process_read(proc, globals + config->layout.vm_stack, &stack, sizeof(stack)) &&
	       stack;
}

static bool is_shared_memory(const struct mapping *map)
{
	return !strcmp(map->path, "/dev/zero") || !strcmp(map->path, "/anon_hugepage");
}

/* The JIT's buffer is the end of OPcache's shared memory, and is not executable while PHP compiles
 * into it. So this gives all of that memory: the largest piece, as far as the JIT has one. */
static struct extent find_jit_buffer(const struct process *proc, bool *executable)
{
	struct extent best = { 0 }, piece = { 0 };
	mapping_list maps = { 0 };
	uint64_t inode = 0;

	*executable = false;
	if (mappings_read(proc, &maps))
		return best;
	vec_each(map, &maps) {
		if (!is_shared_memory(map))
			continue;
		if (map->inode != inode || map->start != piece.address + piece.size)
			piece.address = map->start;
		piece.size = map->end - piece.address;
		inode = map->inode;
		if (map->executable || (!*executable && piece.size > best.size))
			best = piece;
		*executable |= map->executable;
	}
	mappings_free(&maps);
	return best;
}

static void watch_for_jit(struct plan *plan, const struct process *proc)
{
	const struct php_config *config = plan->config;
	unsigned *looks = plan->state;
	struct extent buffer;
	bool executable;

	if (!php_has_started(plan, proc))
		return;
	buffer = find_jit_buffer(proc, &executable);
	if (executable) {
		plan->outdated = buffer.address != config->jit_buffer;
		plan_warn(plan, "PHP's JIT is on. Compiled code does not keep its place: its "
				"samples have the right function but no line or opcode, and those "
				"in helpers that it calls may have an earlier line and opcode.");
	}
	if (executable || ++*looks == LOOKS_FOR_JIT)
		plan->watch = NULL;
}

static int plan_samples(struct plan *plan, const struct request *request, struct error *err)
{
	int code = php_plan(plan, err);
	struct php_config *config = plan->config;
	bool executable;

	if (code)
		return code;
	if (plan->vm.target->process) {
		struct extent buffer = find_jit_buffer(plan->vm.target->process, &executable);

		config->jit_buffer = buffer.address;
		config->jit_buffer_size = buffer.size;
	}
	if (!config->registers)
		plan_warn(plan,
			  "This PHP was built without GCC's global registers: the innermost "
			  "line and opcode are the last that it saved, and may be earlier ones.");
	plan->sampler = request->command == COMMAND_OPS ? "sample_op" : "sample_stack";
	plan->state = xcalloc(1, sizeof(unsigned));
	plan->watch = watch_for_jit;
	return 0;
}

static const struct offer offers[] = {
	{ COMMAND_STACKS, SOURCE_SAMPLE, .plan = plan_samples },
	{ COMMAND_OPS, SOURCE_SAMPLE, .plan = plan_samples },
	{ COMMAND_EXITS, SOURCE_UPROBE, .plan = php_plan_exits },
	{ 0 },
};

ADAPTER(php, .detect = detect, .offers = offers, .describe = describe);
