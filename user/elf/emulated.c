#include "elf/emulated.h"

/* The forms that branch_setup_xol_ops() and push_setup_xol_ops() in the kernel's
 * arch/x86/kernel/uprobes.c accept in 6.1 and later. */
bool x86_is_emulated(const struct binary *bin, uint64_t address)
{
	uint8_t code[2];

	if (binary_read(bin, address, code, sizeof(code)))
		return false;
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
