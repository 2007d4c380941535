/* The VM's instructions: their names, their lengths, and the machine code that runs them. */
#include <string.h>

#include "vm/dispatch/dispatch.h"
#include "vm/ruby/ruby.h"

#define MAX_HANDLER_BYTES 1024

/* With late_pc, these still move the pc first, and may spend long outside their handler. */
static const char *const calling_ops[] = {
	"send",
	"opt_send_without_block",
	"invokesuper",
	"invokeblock",
	"invokebuiltin",
	"opt_invokebuiltin_delegate",
	"opt_invokebuiltin_delegate_leave",
	"getconstant",
	"opt_getconstant_path",
	"setconstant",
	"concatstrings",
	"toregexp",
	"concatarray",
	"splatarray",
	"expandarray",
	"newhash",
	"newrange",
	"defined",
	"checkmatch",
	"defineclass",
	"definemethod",
	"definesmethod",
	"objtostring",
	"opt_newarray_max",
	"opt_newarray_min",
	"throw",
	"once",
	"opt_aref",
	"opt_aset",
	"opt_aref_with",
	"opt_aset_with",
	"opt_ltlt",
	"opt_div",
	"opt_mod",
	"opt_regexpmatch2",
};

static bool read_names(struct ruby_build *ruby, struct binary *bin)
{
	uint16_t offsets[RUBY_MAX_OPCODES];
	struct symbol names, table;

	if (!binary_export(bin, "rb_vm_insn_name_base", &names) ||
	    !binary_export(bin, "rb_vm_insn_name_offset", &table) || table.size > sizeof(offsets) ||
	    binary_read(bin, table.address, offsets, table.size))
		return false;
	ruby->op_count = table.size / sizeof(offsets[0]);
	for (size_t op = 0; op < ruby->op_count; op++)
		if (binary_read_string(bin, names.address + offsets[op], ruby->op_names[op],
				       RUBY_OP_NAME_BYTES))
			return false;
	return ruby->op_count;
}

static int by_address(const void *left, const void *right)
{
	const struct ruby_handler *a = left, *b = right;

	if (a->address != b->address)
		return a->address < b->address ? -1 : 1;
	return b->opcode - a->opcode; /* of two that share their code, BPF finds the last */
}

static void sort_handlers(struct ruby_config *config)
{
	qsort(config->handlers, RUBY_MAX_HANDLERS, sizeof(config->handlers[0]), by_address);
}

static bool calls_out(const char *op)
{
	return name_index(calling_ops, ARRAY_SIZE(calling_ops), op) >= 0;
}

int ruby_find_handlers(struct ruby_build *ruby, const struct vm *vm, struct error *err)
{
	struct binary *bin = vm->module->binary;
	struct dispatch_table table = { 0 };
	uint8_t words[RUBY_MAX_OPCODES];
	struct symbol lengths;
	int code;

	if (!read_names(ruby, bin))
		return ruby_lacks(vm, "the names of the instructions", err);
	if (!binary_export(bin, "rb_vm_insn_len_info", &lengths) ||
	    binary_read(bin, lengths.address, words, ruby->op_count))
		return ruby_lacks(vm, "the lengths of the instructions", err);
	table.count = ruby->op_count;
	code = dispatch_read(vm, &table, ruby->handlers, err);
	if (code)
		return code;
	ruby->dispatch_table = table.address;
	for (size_t op = 0; op < RUBY_MAX_HANDLERS; op++)
		ruby->config.handlers[op].address = UINT32_MAX;
	for (size_t op = 0; op < ruby->op_count; op++)
		ruby->config.handlers[op] =
			(struct ruby_handler){ .address = ruby->handlers[op],
					       .opcode = op,
					       .words = words[op],
					       .calls_out = calls_out(ruby->op_names[op]) };
	sort_handlers(&ruby->config);
	return 0;
}

uint64_t ruby_handler_of(const struct ruby_build *ruby, const char *op)
{
	for (size_t i = 0; i < ruby->op_count; i++)
		if (!strcmp(ruby->op_names[i], op))
			return ruby->handlers[i];
	return 0;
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
void ruby_measure_handlers(const struct ruby_build *ruby, struct binary *bin,
			   struct ruby_config *config)
{
	struct decoder *decoder = decoder_open(bin);
	size_t count = ruby->op_count;

	for (size_t i = 0; i < count; i++) {
		struct ruby_handler *handler = &config->handlers[i];
		bool with_arms = handler->words && moves_the_pc(ruby->op_names[handler->opcode]);
		const struct insn *insn;

		do {
			insn = decode(decoder, (uint64_t)handler->address + handler->size);
			if (!insn)
				break;
			handler->size += insn->size;
			if (with_arms && insn->kind != INSN_CALL && insn->target)
				add_arm(config, &count, insn->target, handler->opcode);
		} while (insn_runs_on(insn) && handler->size < MAX_HANDLER_BYTES);
	}
	decoder_close(decoder);
	sort_handlers(config);
}
