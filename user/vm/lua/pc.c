/* Finds the register in which luaV_execute keeps the pc: the one that it stores to `savedpc`. */
#include "arch/eval.h"
#include "arch/references.h"
#include "elf/functions.h"
#include "vm/dispatch/dispatch.h"
#include "vm/lua/lua.h"

#define MAX_INTERPRETER_BYTES (256 << 10)
#define MIN_SAVES 8
#define MAX_FETCH_STEPS 24
#define INSTRUCTION_BYTES 4

/* Before 5.4 there is no dispatch table, but only the interpreter has this message. */
struct extent lua_find_interpreter(const struct vm *vm, const struct lua_config *config)
{
	struct dispatch_table table = { .count = config->opcodes };
	struct binary *bin = vm->module->binary;
	uint64_t handlers[DISPATCH_MAX_HANDLERS];
	struct error ignored;
	struct symbol symbol;

	if (binary_symbol(bin, "luaV_execute", &symbol))
		return function_around(bin, symbol.address);
	if (!config->layout.proto.abslineinfo)
		return function_with_string(bin, "'for' initial value must be a number");
	return function_around(bin,
			       dispatch_read(vm, &table, handlers, &ignored) ? 0 : handlers[0]);
}

static int most_saved(struct decoder *decoder, struct extent interpreter, unsigned offset)
{
	unsigned saves[REGISTERS] = { 0 };
	const struct insn *insn;
	int best = 0;

	for (uint64_t at = interpreter.address;
	     extent_holds(interpreter, at) && (insn = decode(decoder, at)); at = insn_end(insn))
		if (insn->kind == INSN_MOVE && insn->to.kind == OPERAND_MEMORY &&
		    insn->to.value == offset && insn->to.reg != convention.stack &&
		    insn->from.kind == OPERAND_REGISTER && insn->from.size == sizeof(uint64_t) &&
		    insn->from.reg != NO_REGISTER && ++saves[insn->from.reg] > saves[best])
			best = (unsigned char)insn->from.reg;
	return saves[best] >= MIN_SAVES ? best : NO_REGISTER;
}

static void add_fetch(struct lua_config *config, const struct insn *insn)
{
	uint32_t start = insn->address - config->interpreter;

	for (size_t i = 0; i < LUA_FETCH_RANGES && start < config->interpreter_size; i++) {
		typeof(*config->fetches) *range = &config->fetches[i];

		if (!range->size)
			range->start = start;
		if (start == range->start + range->size)
			range->size += insn->size;
		if (start - range->start < range->size)
			return;
	}
}

/* After a jump or a skip the register points to the next instruction, until that is fetched. The
 * one before it, which a sample there would be given to, may never run. */
static void note_fetch(struct binary *bin, uint64_t after, struct lua_config *config)
{
	int reg = (int)config->pc_register;
	struct eval *eval = eval_open(bin, after, EVAL_STRAIGHT, MAX_FETCH_STEPS);
	const struct value fetched = { ORIGIN_START, .reg = reg, .offset = INSTRUCTION_BYTES };
	struct insn before[MAX_FETCH_STEPS];
	const struct insn *insn;
	size_t count = 0;

	while ((insn = eval_next(eval)) && insn->kind != INSN_CALL &&
	       value_is_start(eval_register(eval, reg), reg) &&
	       (insn->kind != INSN_JUMP || insn->target))
		before[count++] = *insn;
	if (insn && value_equal(eval_register(eval, reg), &fetched))
		for (size_t i = 0; i < count; i++)
			add_fetch(config, &before[i]);
	eval_close(eval);
}

bool lua_find_pc(const struct vm *vm, struct lua_config *config)
{
	struct binary *bin = vm->module->binary;
	const struct lua_layout *layout = &config->layout;
	struct extent interpreter;
	struct decoder *decoder;
	const struct insn *insn;
	int reg = NO_REGISTER;

	if (!layout->state.savedpc && !layout->proto.abslineinfo) /* 5.2 and 5.3 keep it saved */
		return true;
	interpreter = lua_find_interpreter(vm, config);
	decoder = decoder_open(bin);
	if (interpreter.size <= MAX_INTERPRETER_BYTES)
		reg = most_saved(decoder, interpreter,
				 layout->state.savedpc ?: layout->call.savedpc);
	if (reg != NO_REGISTER) {
		config->pc_register = reg;
		config->interpreter = interpreter.address;
		config->interpreter_size = interpreter.size;
		for (uint64_t at = interpreter.address;
		     extent_holds(interpreter, at) && (insn = decode(decoder, at));
		     at = insn_end(insn))
			if (insn->written & REGISTER_BIT(reg))
				note_fetch(bin, insn_end(insn), config);
	}
	decoder_close(decoder);
	return reg != NO_REGISTER;
}
