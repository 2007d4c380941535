/* Turns what Capstone makes of x86-64 code into the neutral form. */
#include <capstone/capstone.h>

#include "arch/insn.h"
#include "arch/x86/registers.h"

#define LONGEST_INSTRUCTION 15

struct decoder {
	const struct binary *bin;
	csh handle;
	cs_insn *raw;
	struct insn insn;
	uint64_t start; /* of `bytes` */
	size_t size;
	uint8_t bytes[4096];
};

/* One more than the number, so that 0 stands for any other register. */
#define NAMES(number, a, b, c, d)                                                                 \
	[X86_REG_##a] = (number) + 1, [X86_REG_##b] = (number) + 1, [X86_REG_##c] = (number) + 1, \
	[X86_REG_##d] = (number) + 1
#define NUMBERED(r) NAMES(X86_##r, r, r##D, r##W, r##B)
#define LETTERED(l) \
	NAMES(X86_R##l##X, R##l##X, E##l##X, l##X, l##L), [X86_REG_##l##H] = X86_R##l##X + 1
#define POINTER(p) NAMES(X86_R##p, R##p, E##p, p, p##L)

static const int8_t numbers[X86_REG_ENDING] = {
	LETTERED(A),   LETTERED(B),   LETTERED(C),   LETTERED(D),   POINTER(SI),   POINTER(DI),
	POINTER(BP),   POINTER(SP),   NUMBERED(R8),  NUMBERED(R9),  NUMBERED(R10), NUMBERED(R11),
	NUMBERED(R12), NUMBERED(R13), NUMBERED(R14), NUMBERED(R15),
};

static const uint8_t kinds[X86_INS_ENDING] = {
	[X86_INS_NOP] = INSN_NOP,      [X86_INS_ENDBR64] = INSN_NOP,
	[X86_INS_MOV] = INSN_MOVE,     [X86_INS_MOVABS] = INSN_MOVE,
	[X86_INS_MOVZX] = INSN_MOVE,   [X86_INS_MOVSX] = INSN_MOVE,
	[X86_INS_MOVSXD] = INSN_MOVE,  [X86_INS_CDQE] = INSN_MOVE,
	[X86_INS_LEA] = INSN_ADDRESS,  [X86_INS_ADD] = INSN_ADD,
	[X86_INS_INC] = INSN_ADD,      [X86_INS_SUB] = INSN_SUBTRACT,
	[X86_INS_DEC] = INSN_SUBTRACT, [X86_INS_IMUL] = INSN_MULTIPLY,
	[X86_INS_AND] = INSN_AND,      [X86_INS_CMP] = INSN_COMPARE,
	[X86_INS_TEST] = INSN_TEST,    [X86_INS_BT] = INSN_TEST,
	[X86_INS_PUSH] = INSN_PUSH,    [X86_INS_POP] = INSN_POP,
	[X86_INS_CALL] = INSN_CALL,    [X86_INS_JMP] = INSN_JUMP,
	[X86_INS_RET] = INSN_RETURN,   [X86_INS_UD2] = INSN_TRAP,
	[X86_INS_INT3] = INSN_TRAP,    [X86_INS_HLT] = INSN_TRAP,
};

struct decoder *decoder_open(const struct binary *bin)
{
	struct decoder *decoder = xcalloc(1, sizeof(*decoder));

	decoder->bin = bin;
	if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) == CS_ERR_OK) {
		cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
		decoder->raw = cs_malloc(decoder->handle);
	}
	return decoder;
}

void decoder_close(struct decoder *decoder)
{
	if (!decoder)
		return;
	if (decoder->raw)
		cs_free(decoder->raw, 1);
	cs_close(&decoder->handle);
	free(decoder);
}

static int8_t number_of(unsigned reg)
{
	return (int8_t)(reg < X86_REG_ENDING ? numbers[reg] - 1 : NO_REGISTER);
}

static uint32_t bit_of(unsigned reg)
{
	return number_of(reg) == NO_REGISTER ? 0 : REGISTER_BIT(number_of(reg));
}

static struct operand make_operand(enum operand_kind kind, unsigned size, int8_t reg, int64_t value)
{
	return (struct operand){ value, kind, size, reg, NO_REGISTER, 0, false };
}

static struct operand number(int64_t value)
{
	return make_operand(OPERAND_NUMBER, sizeof(value), NO_REGISTER, value);
}

static struct operand operand_at(const cs_insn *raw, int place)
{
	const cs_x86_op *op = &raw->detail->x86.operands[place];
	struct operand memory;

	if (place >= raw->detail->x86.op_count)
		return make_operand(OPERAND_NONE, 0, NO_REGISTER, 0);
	if (op->type == X86_OP_IMM)
		return number(op->imm);
	if (op->type != X86_OP_MEM)
		return make_operand(OPERAND_REGISTER, op->size, number_of(op->reg), 0);
	memory = make_operand(OPERAND_MEMORY, op->size, number_of(op->mem.base), op->mem.disp);
	if (op->mem.base == X86_REG_RIP)
		memory.value = (int64_t)(raw->address + raw->size + op->mem.disp);
	memory.index = number_of(op->mem.index);
	memory.scale = memory.index == NO_REGISTER ? 0 : op->mem.scale;
	memory.in_thread = op->mem.segment == X86_REG_FS;
	return memory;
}

/* The neutral conditions happen to be in the order of the encoding. */
static bool is_branch(const cs_insn *raw, uint8_t *condition)
{
	const uint8_t *opcode = raw->detail->x86.opcode;

	if (raw->detail->x86.op_count != 1 || raw->detail->x86.operands[0].type != X86_OP_IMM)
		return false;
	if ((opcode[0] & 0xf0) == 0x70)
		*condition = opcode[0] & 0xf;
	else if (opcode[0] == 0x0f && (opcode[1] & 0xf0) == 0x80)
		*condition = opcode[1] & 0xf;
	else if ((opcode[0] & 0xfc) == 0xe0) /* loop and jrcxz */
		*condition = CONDITION_OTHER;
	else
		return false;
	return true;
}

/* Most instructions change their first operand, and many read it too. */
static void place_operands(struct insn *insn, const cs_insn *raw)
{
	bool reads_first = raw->detail->x86.op_count < 3;
	int first_read = 1;

	insn->to = operand_at(raw, 0);
	switch (insn->kind) {
	case INSN_MOVE:
	case INSN_ADDRESS:
	case INSN_POP:
		break;
	case INSN_NOP:
		insn->to = operand_at(raw, raw->detail->x86.op_count);
		break;
	case INSN_COMPARE ... INSN_PUSH:
	case INSN_CALL ... INSN_TRAP:
		insn->to = operand_at(raw, raw->detail->x86.op_count);
		first_read = 0;
		break;
	default:
		first_read = !reads_first;
	}
	insn->from = operand_at(raw, first_read);
	insn->with = operand_at(raw, first_read + 1);
}

/* Instructions that stand for a plainer one, or have an operand that is not written out. */
static void spell_out(struct insn *insn, const cs_insn *raw)
{
	bool by_number = insn->with.kind == OPERAND_NUMBER;

	if (raw->id == X86_INS_INC || raw->id == X86_INS_DEC) {
		insn->with = number(1);
	} else if (raw->id == X86_INS_CDQE) {
		insn->to = make_operand(OPERAND_REGISTER, 8, X86_RAX, 0);
		insn->from = make_operand(OPERAND_REGISTER, 4, X86_RAX, 0);
	} else if ((raw->id == X86_INS_SHL || raw->id == X86_INS_BT) && by_number) {
		insn->kind = raw->id == X86_INS_SHL ? INSN_MULTIPLY : INSN_TEST;
		insn->with = number((int64_t)(UINT64_C(1) << (insn->with.value & 63)));
	} else if (raw->id == X86_INS_XOR && insn->with.kind == OPERAND_REGISTER &&
		   insn->to.kind == OPERAND_REGISTER &&
		   raw->detail->x86.operands[0].reg == raw->detail->x86.operands[1].reg) {
		insn->kind = INSN_MOVE;
		insn->from = number(0);
		insn->with = operand_at(raw, 2);
	} else if (raw->id == X86_INS_IMUL && insn->with.kind == OPERAND_NONE) {
		insn->kind = INSN_OTHER;
		insn->to = insn->with;
	}
}

static uint32_t registers_written(const struct insn *insn, const cs_insn *raw)
{
	const cs_detail *detail = raw->detail;
	uint32_t written = 0;

	for (int i = 0; i < detail->regs_write_count; i++)
		written |= bit_of(detail->regs_write[i]);
	for (int i = 1; i < detail->x86.op_count; i++)
		if (detail->x86.operands[i].type == X86_OP_REG &&
		    (raw->id == X86_INS_XCHG || raw->id == X86_INS_XADD || raw->id == X86_INS_MULX))
			written |= bit_of(detail->x86.operands[i].reg);
	/* Capstone 4 leaves these out. */
	if (raw->id == X86_INS_CMPXCHG)
		written |= REGISTER_BIT(X86_RAX);
	if (raw->id == X86_INS_SYSCALL)
		written |= REGISTER_BIT(X86_RAX) | REGISTER_BIT(X86_RCX) | REGISTER_BIT(X86_R11);
	if (insn->to.kind == OPERAND_REGISTER && insn->to.reg != NO_REGISTER)
		written |= REGISTER_BIT(insn->to.reg);
	return written;
}

static void translate(struct insn *insn, const cs_insn *raw)
{
	*insn = (struct insn){ .address = raw->address,
			       .size = raw->size,
			       .kind = raw->id < X86_INS_ENDING ? kinds[raw->id] : INSN_OTHER,
			       .condition = CONDITION_ALWAYS };
	if (insn->kind == INSN_OTHER && is_branch(raw, &insn->condition))
		insn->kind = INSN_BRANCH;
	place_operands(insn, raw);
	spell_out(insn, raw);
	insn->written = registers_written(insn, raw);
	if (insn->kind >= INSN_CALL && insn->kind <= INSN_BRANCH &&
	    insn->from.kind == OPERAND_NUMBER)
		insn->target = insn->from.value;
}

const struct insn *decode(struct decoder *decoder, uint64_t address)
{
	const uint8_t *code;
	size_t size;

	if (address - decoder->start >= decoder->size ||
	    decoder->size - (address - decoder->start) < LONGEST_INSTRUCTION) {
		decoder->start = address;
		decoder->size = binary_read_some(decoder->bin, address, decoder->bytes,
						 sizeof(decoder->bytes));
	}
	code = decoder->bytes + (address - decoder->start);
	size = decoder->size - (address - decoder->start);
	if (!decoder->raw || !cs_disasm_iter(decoder->handle, &code, &size, &address, decoder->raw))
		return NULL;
	translate(&decoder->insn, decoder->raw);
	return &decoder->insn;
}
