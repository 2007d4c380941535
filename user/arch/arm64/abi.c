/* What the procedure call standard for arm64 fixes. A register's number is its own. */
#include "arch/arm64/encoding.h"
#include "arch/insn.h"
#include "bpf/arch/arch.h"

#define FIRST_PRESERVED 19
#define THREAD_HEAD_BYTES 16 /* between the thread pointer and the program's variables */
#define WORD ((int64_t)sizeof(uint64_t))

const struct calling_convention convention = {
	.arguments = { 0, 1, 2, 3, 4, 5 },
	.result = 0,
	.stack = ARM64_SP,
	.frame = ARM64_FRAME,
	.preserved =
		(REGISTER_BIT(ARM64_LINK) - REGISTER_BIT(FIRST_PRESERVED)) | REGISTER_BIT(ARM64_SP),
};

const struct platform platform = {
	.glibc_linker = "/lib/ld-linux-aarch64.so.1",
	.musl_linker = "/lib/ld-musl-aarch64.so.1",
	.glibc_blocks = 0,
	.musl_blocks = -8,
	.glibc_keys = 0x310 - 0x740,
	.musl_keys = 0x70 - 0xc8,
};

int8_t arch_dwarf_register(uint64_t number)
{
	return (int8_t)(number <= ARM64_SP ? (int)number : NO_REGISTER);
}

int64_t arch_pack_saved(int64_t frame_bytes, int64_t saved_frame, int64_t saved_return)
{
	int64_t words = (frame_bytes + saved_return) / WORD + 1;

	if (!saved_return)
		return 0;
	if (words < 1 || words >= SAVED_WITH_FRAME)
		return -1;
	return words | (saved_frame == saved_return - WORD ? SAVED_WITH_FRAME : 0);
}

int64_t arch_static_tls(const struct binary *bin)
{
	uint64_t alignment = binary_tls_alignment(bin);

	return (int64_t)(alignment > THREAD_HEAD_BYTES ? alignment : THREAD_HEAD_BYTES);
}
