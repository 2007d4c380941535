/* A USDT argument's operand, in AT&T syntax:
 *
 *	%reg | $SUM | [%fs:][SUM][(%base,%index,scale)]
 *
 * where SUM adds numbers and at most one symbol. */
#include <ctype.h>
#include <elf.h>
#include <errno.h>
#include <string.h>

#include "arch/usdt_parser.h"
#include "base/mem.h"

#define MAX_DYNAMIC_BYTES 65536
#define SYMBOL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.$"

/* A register's names for 8, 4, 2 and 1 bytes, and for its second byte. */
#define HIGH_BYTE 4
static const char *const register_names[][HIGH_BYTE + 1] = {
	[USDT_AX] = { "rax", "eax", "ax", "al", "ah" },
	[USDT_BX] = { "rbx", "ebx", "bx", "bl", "bh" },
	[USDT_CX] = { "rcx", "ecx", "cx", "cl", "ch" },
	[USDT_DX] = { "rdx", "edx", "dx", "dl", "dh" },
	[USDT_SI] = { "rsi", "esi", "si", "sil" },
	[USDT_DI] = { "rdi", "edi", "di", "dil" },
	[USDT_BP] = { "rbp", "ebp", "bp", "bpl" },
	[USDT_SP] = { "rsp", "esp", "sp", "spl" },
	[USDT_R8] = { "r8", "r8d", "r8w", "r8b" },
	[USDT_R9] = { "r9", "r9d", "r9w", "r9b" },
	[USDT_R10] = { "r10", "r10d", "r10w", "r10b" },
	[USDT_R11] = { "r11", "r11d", "r11w", "r11b" },
	[USDT_R12] = { "r12", "r12d", "r12w", "r12b" },
	[USDT_R13] = { "r13", "r13d", "r13w", "r13b" },
	[USDT_R14] = { "r14", "r14d", "r14w", "r14b" },
	[USDT_R15] = { "r15", "r15d", "r15w", "r15b" },
};

struct symbol_search {
	const char *name;
	size_t length;
	struct symbol found;
	unsigned matches;
};

/* `column` is that of register_names. */
static bool take_register(struct parser *parser, __u8 *reg, size_t *column)
{
	size_t length;

	if (!take(parser, "%"))
		return false;
	length = strspn(parser->next, SYMBOL_CHARACTERS);
	for (*reg = 0; *reg < ARRAY_SIZE(register_names); ++*reg)
		for (*column = 0; *column <= HIGH_BYTE; ++*column) {
			const char *name = register_names[*reg][*column];

			if (name && strlen(name) == length && take(parser, name))
				return true;
		}
	return refuse(parser, "it uses a register that BPF cannot read");
}

static bool take_address_register(struct parser *parser, __u8 *reg)
{
	size_t column;

	return take_register(parser, reg, &column) &&
	       (!column || refuse(parser, "its address is not 64 bits wide"));
}

/* Static variables of different source files can share a name, and the note does not say which
 * one it means. So the search goes on until a second address turns up. */
static bool match_symbol(const struct symbol *symbol, void *context)
{
	struct symbol_search *search = context;

	if (strncmp(symbol->name, search->name, search->length) != 0 ||
	    symbol->name[search->length] ||
	    (search->matches && symbol->address == search->found.address))
		return false;
	search->found = *symbol;
	return ++search->matches > 1;
}

static bool is_program(const struct binary *bin)
{
	struct extent dynamic = { 0 };
	Elf64_Dyn entry;

	binary_segment(bin, PT_DYNAMIC, &dynamic);
	for (uint64_t at = 0; at < dynamic.size && at < MAX_DYNAMIC_BYTES; at += sizeof(entry))
		if (!binary_read(bin, dynamic.address + at, &entry, sizeof(entry)) &&
		    entry.d_tag == DT_FLAGS_1)
			return entry.d_un.d_val & DF_1_PIE || !binary_is_position_independent(bin);
	return !binary_is_position_independent(bin);
}

/* @dtpoff counts from the start of the file's block, and @tpoff from the thread pointer. In a
 * program the linker rewrites the code for the first into that for the second, but not the note. */
static bool take_thread_offset(struct parser *parser)
{
	bool in_block = take(parser, "@dtpoff") || take(parser, "@DTPOFF");

	if (!in_block && !take(parser, "@tpoff") && !take(parser, "@TPOFF"))
		return refuse(parser, "it is thread-local in a way that vmscope does not know");
	if (!in_block || is_program(parser->bin))
		parser->operand->displacement -= binary_tls_size(parser->bin);
	return true;
}

static bool take_symbol(struct parser *parser)
{
	struct symbol_search search = { .name = parser->next,
					.length = strspn(parser->next, SYMBOL_CHARACTERS) };

	if (!search.length || parser->has_symbol)
		return false;
	parser->has_symbol = true;
	parser->next += search.length;
	if (parser->bin && binary_each_symbol(parser->bin, match_symbol, &search))
		return refuse(parser, "several symbols have that name");
	if (!search.matches)
		return refuse(parser, "the file does not define that symbol, or is stripped of it");
	parser->operand->displacement += search.found.address;
	if (search.found.type == STT_TLS)
		return take_thread_offset(parser);
	parser->through_got = take(parser, "@GOTPCREL");
	parser->operand->relocated = true;
	return true;
}

static bool take_term(struct parser *parser)
{
	bool negative = take(parser, "-");
	uint64_t number;
	char *end;

	if (!isdigit((unsigned char)*parser->next))
		return !negative && take_symbol(parser);
	errno = 0;
	number = strtoull(parser->next, &end, 0);
	parser->next = end;
	parser->operand->displacement += negative ? -number : number;
	return !errno;
}

static bool take_sum(struct parser *parser)
{
	do {
		if (!take_term(parser))
			return false;
	} while (take(parser, "+") || *parser->next == '-');
	return true;
}

/* The slot holds the symbol's address, even if another module has taken the symbol over. The linker
 * makes no slot if only the note asks for one; the address is then the file's own. */
static void follow_got(struct parser *parser)
{
	struct usdt_operand *operand = parser->operand;
	struct extent got = { 0 };
	size_t count;
	const struct relocation *all = binary_relocations(parser->bin, &count);

	binary_section(parser->bin, ".got", &got);
	for (size_t i = 0; i < count; i++)
		if (all[i].value == operand->displacement &&
		    all[i].address - got.address < got.size) {
			operand->displacement = all[i].address;
			return;
		}
	operand->memory = false;
}

static bool take_index(struct parser *parser)
{
	static const char *const scales[] = { "1", "2", "4", "8" };

	if (!take_address_register(parser, &parser->operand->index))
		return false;
	if (!take(parser, ","))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(scales); i++)
		if (take(parser, scales[i])) {
			parser->operand->scale = i;
			return true;
		}
	return false;
}

static bool take_memory(struct parser *parser)
{
	parser->operand->memory = true;
	parser->operand->thread_local = take(parser, "%fs:");
	if (*parser->next != '(' && !take_sum(parser))
		return false;
	/* Before %rip, a symbol stands for its own address. */
	if (take(parser, "(%rip)")) {
		if (!parser->operand->relocated)
			return refuse(parser, "it is relative to %rip but names no symbol");
		if (parser->through_got)
			follow_got(parser);
		return true;
	}
	if (parser->through_got)
		return false;
	if (!take(parser, "("))
		return true;
	return (*parser->next == ',' || take_address_register(parser, &parser->operand->base)) &&
	       (!take(parser, ",") || take_index(parser)) && take(parser, ")");
}

bool usdt_take_operand(struct parser *parser)
{
	size_t column;

	if (take(parser, "$"))
		return take_sum(parser) && !parser->through_got;
	if (*parser->next != '%' || !strncmp(parser->next, "%fs:", strlen("%fs:")))
		return take_memory(parser);
	if (!take_register(parser, &parser->operand->base, &column))
		return false;
	parser->operand->high_byte = column == HIGH_BYTE;
	return true;
}
