#include "arch/unwind.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#include "arch/frames.h"

#define MAX_FRAME_BYTES (256 << 20)
#define MAX_REMEMBERED 16
#define MAX_PADDING 16 /* between two functions */
#define ENTRY_BYTES 48 /* a program's first instructions, up to their call */
#define WORD ((int64_t)sizeof(uint64_t))
#define USUAL_ENCODING (DW_EH_PE_pcrel | DW_EH_PE_sdata4)
#define OPERAND_MASK 0x3f

/* Reading past the end gives zeros. */
struct bytes {
	const uint8_t *at, *end;
};

struct rule {
	enum unwind_kind kind; /* UNWIND_REGISTER stands for any `base` */
	int8_t base;
	int64_t offset, saved_frame, saved_return;
	bool is_root;
};

struct function {
	uint32_t start, size;
	uint32_t entry; /* where its FDE is in the section */
};

struct machine {
	unwind_row_list *rows;
	size_t first_row;
	Dwarf_CIE common;
	uint64_t address, end;
	struct rule rule, initial, remembered[MAX_REMEMBERED];
	size_t depth;
};

static uint64_t take_fixed(struct bytes *bytes, size_t size)
{
	uint64_t value = 0;

	for (size_t i = 0; i < size && bytes->at < bytes->end; i++)
		value |= (uint64_t)*bytes->at++ << 8 * i;
	return value;
}

/* A LEB128. No true one needs more than 32 bits, so products of two cannot overflow. */
static int64_t take_number(struct bytes *bytes, bool is_signed)
{
	uint64_t value = 0, byte;
	unsigned shift = 0;

	do {
		byte = take_fixed(bytes, 1);
		value |= shift < 64 ? (byte & 0x7f) << shift : 0;
		shift += shift < 64 ? 7 : 0;
	} while (byte & 0x80);
	if (is_signed && byte & 0x40 && shift < 64)
		value |= UINT64_MAX << shift;
	return (int32_t)value;
}

static struct bytes take_block(struct bytes *bytes)
{
	size_t size = (uint32_t)take_number(bytes, false), left = bytes->end - bytes->at;
	struct bytes block = { bytes->at, bytes->at + (size < left ? size : left) };

	bytes->at = block.end;
	return block;
}

static struct unwind_row row_of(const struct rule *rule, uint64_t address)
{
	struct unwind_row row = { .address = address, .kind = rule->kind };
	int64_t words = rule->offset / WORD;
	int64_t saved = arch_pack_saved(rule->offset, rule->saved_frame, rule->saved_return);

	if (rule->is_root)
		return (struct unwind_row){ .address = address, .kind = UNWIND_ROOT };
	if (rule->kind == UNWIND_REGISTER)
		row.kind = rule->base == convention.stack   ? UNWIND_STACK
			   : rule->base == convention.frame ? UNWIND_FRAME
			   : rule->base == NO_REGISTER	    ? UNWIND_NONE
							    : UNWIND_REGISTER + rule->base;
	if (!row.kind || rule->offset % WORD || words < 0 || words > UINT16_MAX || saved < 0 ||
	    saved > UINT8_MAX)
		return (struct unwind_row){ .address = address };
	row.words = words;
	row.saved = saved;
	return row;
}

static void add_row(struct machine *m, struct unwind_row row)
{
	unwind_row_list *rows = m->rows;
	const struct unwind_row *last;

	while (rows->count > m->first_row && rows->items[rows->count - 1].address >= row.address)
		rows->count--;
	last = rows->count > m->first_row ? &rows->items[rows->count - 1] : NULL;
	if ((!last || last->kind != row.kind || last->words != row.words ||
	     last->saved != row.saved) &&
	    rows->count < MAX_UNWIND_ROWS)
		vec_push(rows, row);
}

static void advance(struct machine *m, uint64_t delta)
{
	if (m->address < m->end)
		add_row(m, row_of(&m->rule, m->address));
	m->address += delta * (uint8_t)m->common.code_alignment_factor;
}

static int64_t scaled(const struct machine *m, int64_t number)
{
	return number * (int8_t)m->common.data_alignment_factor;
}

/* `offset` is 0 for a register that is not on the stack. */
static void save(struct machine *m, int64_t column, int64_t offset)
{
	if (arch_dwarf_register(column) == convention.frame)
		m->rule.saved_frame = offset;
	if ((uint64_t)column == m->common.return_address_register)
		m->rule.saved_return = offset;
}

static void restore(struct machine *m, int64_t column)
{
	bool is_return = (uint64_t)column == m->common.return_address_register;

	save(m, column, is_return ? m->initial.saved_return : m->initial.saved_frame);
}

/* The three expressions that compilers, linkers and OpenSSL's assembly are known to write. */
static void define_by_expression(struct rule *rule, struct bytes expression)
{
	int8_t base = arch_dwarf_register(take_fixed(&expression, 1) - DW_OP_breg0);
	int64_t offset = take_number(&expression, true);
	uint64_t next = take_fixed(&expression, 1), rest = take_fixed(&expression, WORD);

	rule->kind = UNWIND_NONE;
	rule->offset = base == convention.frame ? -offset : offset;
	if (base == convention.frame && next == DW_OP_deref && !rest)
		rule->kind = UNWIND_REALIGNED;
	if (base == convention.stack && next == DW_OP_deref &&
	    rest == (DW_OP_plus_uconst | WORD << 8))
		rule->kind = UNWIND_STORED;
	if (base == convention.stack && next - DW_OP_breg0 < 32)
		rule->kind = UNWIND_STUB;
}

static void define_base(struct rule *rule, int64_t column)
{
	rule->kind = UNWIND_REGISTER;
	rule->base = arch_dwarf_register(column);
}

/* The instructions whose first operand is a register's column. */
static bool run_on_column(struct machine *m, unsigned op, struct bytes *code)
{
	int64_t column = take_number(code, false);

	switch (op) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		save(m, column, scaled(m, take_number(code, op == DW_CFA_offset_extended_sf)));
		return true;
	case DW_CFA_restore_extended:
		restore(m, column);
		return true;
	case DW_CFA_undefined:
		m->rule.is_root |= (uint64_t)column == m->common.return_address_register;
		break;
	case DW_CFA_same_value:
		break;
	case DW_CFA_register:
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		take_number(code, false);
		break;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		take_block(code);
		break;
	case DW_CFA_def_cfa:
		m->rule.offset = take_number(code, false);
		define_base(&m->rule, column);
		return true;
	case DW_CFA_def_cfa_sf:
		m->rule.offset = scaled(m, take_number(code, true));
		define_base(&m->rule, column);
		return true;
	case DW_CFA_def_cfa_register:
		define_base(&m->rule, column);
		return true;
	default:
		return false;
	}
	save(m, column, 0);
	return true;
}

static bool run_instruction(struct machine *m, struct bytes *code)
{
	unsigned op = take_fixed(code, 1), operand = op & OPERAND_MASK;

	switch (op > OPERAND_MASK ? op - operand : op) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* every return address is stripped of its signature */
		return true;
	case DW_CFA_advance_loc:
		advance(m, operand);
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance(m, take_fixed(code, 1U << (op - DW_CFA_advance_loc1)));
		return true;
	case DW_CFA_offset:
		save(m, operand, scaled(m, take_number(code, false)));
		return true;
	case DW_CFA_restore:
		restore(m, operand);
		return true;
	case DW_CFA_remember_state:
		m->remembered[m->depth++ % MAX_REMEMBERED] = m->rule;
		return m->depth <= MAX_REMEMBERED;
	case DW_CFA_restore_state:
		m->rule = m->remembered[(m->depth - 1) % MAX_REMEMBERED];
		return m->depth--;
	case DW_CFA_def_cfa_offset:
		m->rule.offset = take_number(code, false);
		return true;
	case DW_CFA_def_cfa_offset_sf:
		m->rule.offset = scaled(m, take_number(code, true));
		return true;
	case DW_CFA_def_cfa_expression:
		define_by_expression(&m->rule, take_block(code));
		return true;
	case DW_CFA_GNU_args_size:
		take_number(code, false);
		return true;
	default:
		return run_on_column(m, op, code);
	}
}

static bool run(struct machine *m, struct bytes code)
{
	while (code.at < code.end)
		if (!run_instruction(m, &code))
			return false;
	return true;
}

static const unsigned char identity[EI_NIDENT] = {
	[EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB
};

static bool read_entry(Elf_Data *section, Dwarf_Off at, Dwarf_CFI_Entry *entry)
{
	Dwarf_Off next;

	return !dwarf_next_cfi(identity, section, true, at, &next, entry);
}

/* The encoding of an FDE's addresses is the last of its CIE's data. */
static bool read_common(Elf_Data *section, Dwarf_Off at, Dwarf_CIE *common)
{
	Dwarf_CFI_Entry entry;

	if (!read_entry(section, at, &entry) || !dwarf_cfi_cie_p(&entry))
		return false;
	*common = entry.cie;
	return common->augmentation[0] == 'z' && common->augmentation_data_size &&
	       common->initial_instructions_end - common->initial_instructions <= UINT8_MAX &&
	       common->augmentation_data[common->augmentation_data_size - 1] == USUAL_ENCODING;
}

static void add_function(struct machine *m, Elf_Data *section, const struct function *function)
{
	Dwarf_CFI_Entry entry;
	struct bytes code;

	m->address = function->start;
	m->end = m->address + function->size;
	m->depth = 0;
	m->rule = m->initial = (struct rule){ .kind = UNWIND_NONE };
	if (read_entry(section, function->entry, &entry) &&
	    read_common(section, entry.fde.CIE_pointer, &m->common) &&
	    run(m, (struct bytes){ m->common.initial_instructions,
				   m->common.initial_instructions_end })) {
		code = (struct bytes){ entry.fde.start, entry.fde.end };
		take_fixed(&code, 2 * sizeof(uint32_t));
		take_block(&code);
		m->initial = m->rule;
		if (strchr(m->common.augmentation, 'S'))
			m->rule = (struct rule){ .kind = UNWIND_SIGNAL };
		else if (!run(m, code))
			m->rule = (struct rule){ .kind = UNWIND_NONE };
	} else {
		m->rule = (struct rule){ .kind = UNWIND_NONE };
	}
	advance(m, 0);
}

static int by_start(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

typedef VEC(struct function) function_list;

static void list_functions(Elf_Data *section, uint64_t address, function_list *functions)
{
	Dwarf_CFI_Entry entry;

	for (Dwarf_Off at = 0, next; !dwarf_next_cfi(identity, section, true, at, &next, &entry);
	     at = next) {
		struct bytes head = { entry.fde.start, entry.fde.end };
		uint64_t start, size;

		if (dwarf_cfi_cie_p(&entry))
			continue;
		start = address + (head.at - (const uint8_t *)section->d_buf);
		start += (int32_t)take_fixed(&head, sizeof(uint32_t));
		size = take_fixed(&head, sizeof(uint32_t));
		if (size && start <= UINT32_MAX && start + size <= UINT32_MAX)
			vec_push(functions, (struct function){ start, size, at });
	}
	if (functions->count)
		qsort(functions->items, functions->count, sizeof(struct function), by_start);
}

/* Older C libraries give a program's entry no rule. */
static void add_gap(struct machine *m, uint64_t next, uint64_t entry)
{
	if (entry && entry >= m->end && entry < next && entry < UINT32_MAX - ENTRY_BYTES) {
		if (m->end)
			add_row(m, (struct unwind_row){ .address = m->end });
		add_row(m, (struct unwind_row){ entry, .kind = UNWIND_ROOT });
		m->end = entry + ENTRY_BYTES;
	}
	if (m->end && next >= m->end + MAX_PADDING)
		add_row(m, (struct unwind_row){ .address = m->end });
}

void unwind_rows_of(struct binary *bin, unwind_row_list *rows)
{
	struct machine m = { rows, .first_row = rows->count };
	function_list functions = { 0 };
	Elf_Data section = { 0 };
	struct extent frames;

	if (!binary_section(bin, ".eh_frame", &frames) || frames.size > MAX_FRAME_BYTES)
		return;
	section.d_buf = xcalloc(frames.size + 1, 1);
	section.d_size = binary_read_some(bin, frames.address, section.d_buf, frames.size);
	list_functions(&section, frames.address, &functions);
	vec_each(function, &functions) {
		add_gap(&m, function->start, binary_entry(bin));
		add_function(&m, &section, function);
	}
	add_gap(&m, UINT64_MAX, 0);
	vec_free(&functions);
	free(section.d_buf);
}

struct unwind_row unwind_row_at(struct binary *bin, uint64_t address)
{
	struct frame_rule found;

	if (!frame_rule_at(bin, address, &found))
		return (struct unwind_row){ .address = address };
	return row_of(&(struct rule){ UNWIND_REGISTER, found.base, found.offset,
				      .saved_frame = found.saved[convention.frame],
				      .saved_return = found.return_address },
		      address);
}
