/* What arch/arm64/kernel/probes/ does with an instruction, in Linux 6.1 and later. */
#include "arch/uprobe.h"

#include "arch/arm64/encoding.h"

#ifdef __aarch64__ /* the replay tests compile the rest for another CPU */
__asm__(".pushsection .text\n"
	".balign 4\n"
	".globl calibration_emulated, calibration_stepped\n"
	"calibration_emulated: b 1f\n1: ret\n"
	"calibration_stepped: mov x0, x1; ret\n"
	".popsection");
#endif

/* A nop is among these only from Linux 6.13 on. */
static bool is_emulated(uint32_t word)
{
	return matches(word, 0x7c000000, 0x14000000) || /* b, bl */
	       matches(word, 0x7c000000, 0x34000000) || /* cbz, cbnz, tbz, tbnz */
	       matches(word, 0xff000010, 0x54000000) || /* b.cond */
	       matches(word, 0xff9ffc1f, 0xd61f0000) || /* br, blr, ret */
	       matches(word, 0x1f000000, 0x10000000);	/* adr, adrp */
}

/* Of the hints, it steps only those that are known to do no more than sign or mark: nop,
 * xpaclri, the pac* and bti. */
static bool is_stepped_hint(uint32_t word)
{
	static const uint8_t hints[] = { 0, 7, 8, 10, 24, 25, 26, 27, 32, 34, 36, 38 };

	for (size_t i = 0; i < sizeof(hints); i++)
		if (word == (0xd503201f | (uint32_t)hints[i] << 5))
			return true;
	return false;
}

/* The kernel refuses the other branches and system instructions, and exclusive loads and stores,
 * but only once some probes are in place. Before 6.11.5 it emulates a load of a literal by reading
 * the target's memory unguarded, which can crash it. */
static bool is_unfit(uint32_t word)
{
	if (matches(word, 0x1c000000, 0x14000000))
		return !is_stepped_hint(word) &&
		       !matches(word, 0xffffffe0, 0xd53bd040); /* mrs tpidr_el0 */
	return IS_LITERAL_LOAD(word) || matches(word, 0x3f800000, 0x08000000) ||
	       matches(word, 0x3b200c00, 0x19000400); /* cpy, set */
}

enum uprobe_effect uprobe_effect(const struct binary *bin, uint64_t address)
{
	uint32_t word;

	if (address % INSN_BYTES || binary_read(bin, address, &word, sizeof(word)))
		return UPROBE_HARMFUL;
	if (is_emulated(word))
		return UPROBE_EMULATED;
	return is_unfit(word) ? UPROBE_HARMFUL : UPROBE_STEPPED;
}
