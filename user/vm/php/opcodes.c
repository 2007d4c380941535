/* The opcodes' names and numbers, from the table behind zend_get_opcode_name(). */
#include <stdio.h>
#include <string.h>

#include "arch/eval.h"
#include "vm/php/php.h"

#define MAX_STEPS 32

/* The function compares its argument with the last number, and indexes the table with it. */
static struct extent find_names(struct binary *bin)
{
	struct eval *eval = eval_export(bin, PHP_MARK, EVAL_EACH_ONCE, MAX_STEPS);
	struct extent table = { 0 };
	const struct value *entry;
	const struct insn *insn;

	while ((insn = eval_next(eval))) {
		if (insn->kind == INSN_COMPARE && insn->with.kind == OPERAND_NUMBER)
			table.size = (uint8_t)insn->with.value + 1;
		entry = eval_address(eval, &insn->from);
		if (insn->kind == INSN_MOVE && entry && entry->origin == ORIGIN_NONE &&
		    entry->index)
			table.address = entry->offset;
	}
	eval_close(eval);
	return table;
}

bool php_name_opcodes(struct binary *bin, struct plan *plan)
{
	struct extent table = find_names(bin);
	char name[64];
	uint64_t text;

	for (unsigned op = 0; table.address && op < table.size; op++) {
		if (binary_read_pointer(bin, table.address + op * sizeof(text), &text) ||
		    (text && binary_read_string(bin, text, name, sizeof(name))))
			break;
		if (!text)
			snprintf(name, sizeof(name), "opcode %u", op);
		/* A compiler may compare with one past the last number. */
		else if (strncmp(name, "ZEND_", strlen("ZEND_")) != 0)
			break;
		vec_push(&plan->ops, (struct op_name){ .name = xstrdup(name) });
	}
	return plan->ops.count + 1 >= table.size && php_opcode(plan, "ZEND_NOP") == 0;
}

uint32_t php_opcode(const struct plan *named, const char *name)
{
	for (uint32_t op = 0; op < named->ops.count; op++)
		if (!strcmp(named->ops.items[op].name, name))
			return op;
	return PHP_NO_OPCODE;
}

bool php_find_opcodes(struct binary *bin, struct php_opcodes *opcodes)
{
	struct plan named = { 0 };
	bool found = php_name_opcodes(bin, &named);

	*opcodes = (struct php_opcodes){
		.count = named.ops.count,
		.returns = php_opcode(&named, "ZEND_RETURN"),
		.includes = php_opcode(&named, "ZEND_INCLUDE_OR_EVAL"),
		.handles_exception = php_opcode(&named, "ZEND_HANDLE_EXCEPTION"),
		.frameless = php_opcode(&named, "ZEND_FRAMELESS_ICALL_0"),
	};
	plan_free(&named);
	return found;
}
