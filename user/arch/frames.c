#include "arch/frames.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#define SAVED_RULE_OPS 3 /* the room that dwarf_frame_register() asks for */

static bool read_frame_address(Dwarf_Frame *frame, struct frame_rule *rule)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(frame, &ops, &count) || count != 1 || ops->atom != DW_OP_bregx)
		return false;
	rule->base = arch_dwarf_register(ops->number);
	rule->offset = (int32_t)ops->number2;
	return rule->base != NO_REGISTER;
}

static bool read_saved(Dwarf_Frame *frame, int column, int32_t *offset)
{
	Dwarf_Op room[SAVED_RULE_OPS], *ops;
	size_t count;

	if (dwarf_frame_register(frame, column, room, &ops, &count))
		return false;
	if (!count)
		return true;
	if (count != 2 || ops[0].atom != DW_OP_call_frame_cfa || ops[1].atom != DW_OP_plus_uconst)
		return false;
	*offset = (int32_t)ops[1].number;
	return true;
}

bool frame_rule_at(struct binary *bin, uint64_t address, struct frame_rule *rule)
{
	Dwarf_CFI *all = binary_call_frames(bin);
	Dwarf_Addr start = 0, end = 0;
	Dwarf_Frame *frame;
	int return_column;
	bool plain;

	if (!all || dwarf_cfi_addrframe(all, address, &frame))
		return false;
	return_column = dwarf_frame_info(frame, &start, &end, NULL);
	*rule = (struct frame_rule){ .code = { start, end - start } };
	plain = read_frame_address(frame, rule) &&
		read_saved(frame, return_column, &rule->return_address);
	for (int column = 0; plain && column < REGISTERS; column++) {
		int8_t reg = arch_dwarf_register(column);

		if (reg != NO_REGISTER && reg != convention.stack)
			plain = read_saved(frame, column, &rule->saved[reg]);
	}
	free(frame);
	return plain;
}
