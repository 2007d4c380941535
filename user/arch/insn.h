/* A binary's instructions, in a form that names no CPU. A back end in a folder of its own, such as
 * x86/, defines all that is declared here, and uprobe_effect(). */
#pragma once

#include "base/mem.h"
#include "bpf/arch/condition.h"
#include "elf/binary.h"

/* A register's number is its place among the words of struct pt_regs, so BPF can index those. */
#define REGISTERS 32
#define NO_REGISTER (-1)
#define REGISTER_BIT(reg) (UINT32_C(1) << (reg))
#define ARGUMENT_REGISTERS 6

/* The registers by what C uses them for. */
extern const struct calling_convention {
	int8_t arguments[ARGUMENT_REGISTERS], result, stack, frame;
	uint32_t preserved; /* across a call, as REGISTER_BIT()s */
} convention;

/* What Linux and its C libraries fix for this CPU. */
extern const struct platform {
	const char *glibc_linker, *musl_linker;
	/* From the thread pointer. Those of the keys serve a static program with no symbols. */
	uint16_t thread_blocks, glibc_keys, musl_keys;
} platform;

enum insn_kind {
	INSN_OTHER, /* `to`, if there is one, gets something made from `from` and `with` */
	INSN_NOP,
	INSN_MOVE,     /* to = from: a load, a store, a copy or a constant; it may widen */
	INSN_ADDRESS,  /* to = the address of `from` */
	INSN_ADD,      /* to = from + with */
	INSN_SUBTRACT, /* to = from - with */
	INSN_MULTIPLY, /* to = from * with; also a constant shift to the left */
	INSN_AND,      /* to = from & with */
	INSN_COMPARE,  /* `from` with `with` */
	INSN_TEST,     /* from & with, for a branch */
	INSN_PUSH,     /* `from` */
	INSN_POP,      /* `to` */
	INSN_CALL,     /* `from` says where, for this and the next two */
	INSN_JUMP,
	INSN_BRANCH, /* a conditional jump */
	INSN_RETURN,
	INSN_TRAP,
};

enum operand_kind {
	OPERAND_NONE,
	OPERAND_NUMBER,	  /* `value` */
	OPERAND_REGISTER, /* `reg`, which is NO_REGISTER unless it is a general one */
	OPERAND_MEMORY,	  /* at reg + index * scale + value */
};

/* An address that is relative to the instruction is given as the link-time address that results. */
struct operand {
	int64_t value;
	uint8_t kind;
	uint8_t size; /* in bytes */
	int8_t reg, index;
	uint8_t scale;
	bool in_thread; /* the thread pointer is added to the address */
};

struct insn {
	uint64_t address;
	uint64_t target; /* of a direct call, jump or branch; else 0 */
	struct operand to, from, with;
	uint32_t written; /* the registers that it changes, a callee's doings apart */
	uint8_t size;
	uint8_t kind;
	uint8_t condition; /* CONDITION_ALWAYS but for a branch */
};

static inline uint64_t insn_end(const struct insn *insn)
{
	return insn->address + insn->size;
}

/* Whether the instruction after it can come next. */
static inline bool insn_runs_on(const struct insn *insn)
{
	return insn->kind != INSN_JUMP && insn->kind != INSN_RETURN && insn->kind != INSN_TRAP;
}

/* Whether it always leads straight to the instruction after it. */
static inline bool insn_is_straight(const struct insn *insn)
{
	return insn_runs_on(insn) && insn->kind != INSN_CALL && insn->kind != INSN_BRANCH;
}

struct decoder;

struct decoder *decoder_open(const struct binary *bin);
void decoder_close(struct decoder *decoder);

/* The instruction at a link-time address, or NULL. The next call overwrites it. */
const struct insn *decode(struct decoder *decoder, uint64_t address);

typedef VEC(uint64_t) address_list;

/* Appends, in order, an address inside each instruction of `code` that may name `wanted`. It goes
 * by the bytes alone, which is quick and finds too many. A jump of a few bytes is not found. */
void arch_scan(const struct binary *bin, struct extent code, uint64_t wanted, address_list *found);

/* The register that DWARF gives this number, or NO_REGISTER. */
int8_t arch_dwarf_register(uint64_t number);

/* Where an executable's thread-local variables start, from the thread pointer. */
int64_t arch_static_tls(const struct binary *bin);
