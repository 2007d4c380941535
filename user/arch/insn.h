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
	int16_t glibc_blocks, musl_blocks, glibc_keys, musl_keys;
	/* Else the C library's record of a thread ends there, and the variables follow. */
	bool thread_starts_at_pointer;
} platform;

/* Whether that is what pthread_self() gives in the thread with this thread pointer. */
static inline bool is_thread_handle(uint64_t handle, uint64_t pointer)
{
	const uint64_t max_record_bytes = 4096;

	return platform.thread_starts_at_pointer ? handle == pointer
						 : pointer - handle < max_record_bytes;
}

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
	/* A move of two words: the register for the second. A product: what is added to it. A
	 * branch that tests `with` and not the flags: the bits, which are all 0 for
	 * CONDITION_EQUAL. */
	struct operand second;
	int32_t base_step; /* is added to the base of its memory operand afterwards */
	uint32_t written;  /* the registers that it changes, a callee's doings apart */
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

/* The same for instructions that may hold `wanted` with any of `flags` added, which are among its
 * low 16 bits. `bytes` are those of `code`, and four more. */
void arch_scan_constant(const char *bytes, struct extent code, uint32_t wanted, uint32_t flags,
			address_list *found);

/* The address that an instruction completes, where it takes two to make one; else 0. It looks
 * back in the order of addresses, so it may be wrong past a join. */
uint64_t decode_completed(struct decoder *decoder, const struct insn *insn);

/* The same, or the one that it names by itself, leaving out any index. */
uint64_t decode_named(struct decoder *decoder, const struct insn *insn);

/* Appends where an indirect jump can lead, if the instructions before it show a table of cases that
 * holds neither addresses nor their distances from itself. */
void decode_cases(struct decoder *decoder, const struct insn *jump, address_list *cases);

/* Where the entry of the PLT starts, if this is its instruction that reads `slot`; else 0. */
uint64_t decode_stub(struct decoder *decoder, const struct insn *insn, uint64_t slot);

/* An unwind_row's `saved`, from a frame_rule's offsets; negative if it cannot hold them. */
int64_t arch_pack_saved(int64_t frame_bytes, int64_t saved_frame, int64_t saved_return);

/* The register that DWARF gives this number, or NO_REGISTER. */
int8_t arch_dwarf_register(uint64_t number);

/* Where an executable's thread-local variables start, from the thread pointer. */
int64_t arch_static_tls(const struct binary *bin);
