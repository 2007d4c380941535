/* What the System V ABI for x86-64 fixes. */
#include "arch/insn.h"
#include "arch/x86/registers.h"

const struct calling_convention convention = {
	.arguments = { X86_RDI, X86_RSI, X86_RDX, X86_RCX, X86_R8, X86_R9 },
	.result = X86_RAX,
	.stack = X86_RSP,
	.frame = X86_RBP,
	.preserved = REGISTER_BIT(X86_RBX) | REGISTER_BIT(X86_RBP) | REGISTER_BIT(X86_R12) |
		     REGISTER_BIT(X86_R13) | REGISTER_BIT(X86_R14) | REGISTER_BIT(X86_R15) |
		     REGISTER_BIT(X86_RSP),
};

const struct platform platform = {
	.glibc_linker = "/lib64/ld-linux-x86-64.so.2",
	.musl_linker = "/lib/ld-musl-x86_64.so.1",
	.glibc_blocks = 8,
	.musl_blocks = 8,
	.glibc_keys = 0x510,
	.musl_keys = 0x80,
	.thread_starts_at_pointer = true,
};

int8_t arch_dwarf_register(uint64_t number)
{
	static const int8_t registers[] = { X86_RAX, X86_RDX, X86_RCX, X86_RBX, X86_RSI, X86_RDI,
					    X86_RBP, X86_RSP, X86_R8,  X86_R9,	X86_R10, X86_R11,
					    X86_R12, X86_R13, X86_R14, X86_R15 };

	return (int8_t)(number < ARRAY_SIZE(registers) ? registers[number] : NO_REGISTER);
}

int64_t arch_pack_saved(int64_t frame_bytes, int64_t saved_frame, int64_t saved_return)
{
	(void)frame_bytes, (void)saved_return;
	return -saved_frame / (int64_t)sizeof(uint64_t);
}

int64_t arch_static_tls(const struct binary *bin)
{
	return (int64_t)-binary_tls_size(bin);
}
