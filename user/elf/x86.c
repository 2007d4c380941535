#include "elf/x86.h"

#include "base/mem.h"

#define LONGEST_INSTRUCTION 15

/* In the order of struct pt_regs. */
static const x86_reg registers[][2] = {
	{ X86_REG_R15, X86_REG_R15D }, { X86_REG_R14, X86_REG_R14D }, { X86_REG_R13, X86_REG_R13D },
	{ X86_REG_R12, X86_REG_R12D }, { X86_REG_RBP, X86_REG_EBP },  { X86_REG_RBX, X86_REG_EBX },
	{ X86_REG_R11, X86_REG_R11D }, { X86_REG_R10, X86_REG_R10D }, { X86_REG_R9, X86_REG_R9D },
	{ X86_REG_R8, X86_REG_R8D },   { X86_REG_RAX, X86_REG_EAX },  { X86_REG_RCX, X86_REG_ECX },
	{ X86_REG_RDX, X86_REG_EDX },  { X86_REG_RSI, X86_REG_ESI },  { X86_REG_RDI, X86_REG_EDI },
};

struct x86_decoder {
	const struct binary *bin;
	csh handle;
	cs_insn *insn;
	uint64_t start; /* of the bytes in `window` */
	size_t size;
	uint8_t window[16384];
};

struct x86_decoder *x86_open(const struct binary *bin)
{
	struct x86_decoder *decoder = xcalloc(1, sizeof(*decoder));

	decoder->bin = bin;
	if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) == CS_ERR_OK) {
		cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
		decoder->insn = cs_malloc(decoder->handle);
	}
	return decoder;
}

void x86_close(struct x86_decoder *decoder)
{
	if (!decoder)
		return;
	if (decoder->insn)
		cs_free(decoder->insn, 1);
	cs_close(&decoder->handle);
	free(decoder);
}

/* Near the end of a segment less than a whole window can be read. */
static void refill(struct x86_decoder *decoder, uint64_t address)
{
	size_t size = sizeof(decoder->window);

	while (size && binary_read(decoder->bin, address, decoder->window, size))
		size = size > LONGEST_INSTRUCTION + 1 ? size / 2 : size - 1;
	decoder->start = address;
	decoder->size = size;
}

const cs_insn *x86_decode(struct x86_decoder *decoder, uint64_t address)
{
	const uint8_t *code;
	size_t size;

	if (address - decoder->start >= decoder->size ||
	    decoder->size - (address - decoder->start) < LONGEST_INSTRUCTION)
		refill(decoder, address);
	code = decoder->window + (address - decoder->start);
	size = decoder->size - (address - decoder->start);
	if (!decoder->insn ||
	    !cs_disasm_iter(decoder->handle, &code, &size, &address, decoder->insn))
		return NULL;
	return decoder->insn;
}

uint64_t x86_branch_target(const cs_insn *insn)
{
	const cs_detail *detail = insn->detail;

	if (detail->x86.op_count != 1 || detail->x86.operands[0].type != X86_OP_IMM)
		return 0;
	for (int i = 0; i < detail->groups_count; i++)
		if (detail->groups[i] == CS_GRP_JUMP || detail->groups[i] == CS_GRP_CALL)
			return detail->x86.operands[0].imm;
	return 0;
}

int x86_saved_index(x86_reg reg)
{
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		if (reg == registers[i][0] || reg == registers[i][1])
			return (int)i;
	return -1;
}
