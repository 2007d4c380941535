/* What arch/x86/kernel/uprobes.c does with an instruction, in Linux 6.1 and later. */
#include "arch/uprobe.h"

#include <string.h>

#define LONGEST_INSTRUCTION 15

__asm__(".pushsection .text\n"
	".globl calibration_emulated, calibration_stepped\n"
	"calibration_emulated: nop; ret\n"
	"calibration_stepped: mov %rdi, %rax; ret\n"
	".popsection");

/* The forms that branch_setup_xol_ops() and push_setup_xol_ops() accept. */
static bool is_emulated(const uint8_t *code)
{
	switch (code[0]) {
	case 0x90:	    /* nop */
	case 0xe8:	    /* call */
	case 0xe9:	    /* jmp */
	case 0xeb:	    /* short jmp */
	case 0x70 ... 0x7f: /* short jcc */
	case 0x50 ... 0x57: /* push */
		return true;
	case 0x0f:
		return (code[1] & 0xf0) == 0x80; /* jcc */
	case 0x41:
		return (code[1] & 0xf8) == 0x50; /* push of r8 to r15 */
	default:
		return false;
	}
}

static bool is_prefix(uint8_t byte)
{
	static const uint8_t legacy[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65,
					  0x66, 0x67, 0xf0, 0xf2, 0xf3 };

	return (byte & 0xf0) == 0x40 || memchr(legacy, byte, sizeof(legacy));
}

/* The kernel goes by the opcode byte, whichever table a prefix has chosen. It emulates vpshufd (70)
 * as a branch and vpor (eb) as a jump, and after stepping vcmpps (c2) it goes on as after a return.
 * So no instruction from those tables is trusted. */
static bool is_misread(const uint8_t *code)
{
	bool extends_register = false;
	size_t at = 0;

	for (; at < LONGEST_INSTRUCTION && is_prefix(code[at]); at++)
		extends_register = (code[at] & 0xf1) == 0x41;
	switch (code[at]) {
	case 0xc4: /* VEX */
	case 0xc5:
	case 0x62: /* EVEX */
	case 0xd5: /* REX2 */
		return true;
	case 0x8f: /* XOP, or else pop */
		return (code[at + 1] & 0x1f) >= 8;
	case 0x90: /* an exchange with r8, which it takes for a nop */
		return extends_register;
	default:
		return false;
	}
}

enum uprobe_effect uprobe_effect(const struct binary *bin, uint64_t address)
{
	uint8_t code[LONGEST_INSTRUCTION + 2] = { 0 };

	if (!binary_read_some(bin, address, code, LONGEST_INSTRUCTION) || is_misread(code))
		return UPROBE_HARMFUL;
	return is_emulated(code) ? UPROBE_EMULATED : UPROBE_STEPPED;
}
