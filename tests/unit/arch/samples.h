/* x86-64 code for test_arch.c to read. None of it is run. */
#pragma once

extern const char sample_variable[], sample_text[], sample_shared_text[], sample_fields[],
	sample_element[], sample_clobbers[], sample_diamonds[], sample_framed[], sample_speaker[],
	sample_speaker_end[], sample_caller[], sample_call[], sample_tail_call[], sample_misread[],
	sample_misread_end[];

#define SAMPLE_MISREAD 8
#define FUNCTION(name, code) #name ": .cfi_startproc\n" code "\n.cfi_endproc\n"
#define SAMPLE(name, code) __asm__(".pushsection .text\n" FUNCTION(name, code) ".popsection")

__asm__(".pushsection .rodata\n"
	"sample_variable: .quad 0\n"
	".ascii \"the tail of \"; sample_text: .asciz \"a text of one function\"\n"
	"sample_shared_text: .asciz \"a text of two functions\"\n"
	".popsection");

SAMPLE(sample_fields, "mov sample_variable(%rip), %rdi; jmp 1f; ud2\n"
		      "1: push %rbx; sub $16, %rsp; add $8, %rdi; mov %rdi, 8(%rsp)\n"
		      "call sample_element; mov 8(%rsp), %rbx; mov 16(%rbx), %rcx\n"
		      "movzwl 24(%rcx), %eax; add $16, %rsp; pop %rbx; ret");
SAMPLE(sample_element, "movslq %esi, %rsi; lea (%rsi,%rsi,2), %rax; lea (%rsi,%rax,4), %rax\n"
		       "shl $3, %rax; lea sample_variable(%rip), %rdx; add %rdx, %rax\n"
		       "mov 72(%rax), %rax; ret");
SAMPLE(sample_clobbers, "mov $9, %ebp; mov $7, %esi; call sample_element\n"
			"mov $7, %edx; mul %rcx; mov $7, %ebx; xchg %rbx, (%rdi)\n"
			"mov $7, %ecx; cmove %r8, %rcx; mov $7, %eax; sete %al; ret");
SAMPLE(sample_diamonds, "jne 1f; ret; 1: jb 2f; nop; 2: jg 3f; nop; 3: ret");
SAMPLE(sample_framed, "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16; ud2");
SAMPLE(sample_speaker, "lea sample_text(%rip), %rdi; lea sample_shared_text(%rip), %rsi; ret\n"
		       "sample_speaker_end:");
/* The first instruction only holds the bytes of a call. */
SAMPLE(sample_caller, ".byte 0x48, 0xb8, 0, 0, 0, 0xe8; .long sample_speaker - . - 4\n"
		      "lea sample_speaker(%rip), %rax; lea sample_shared_text(%rip), %rsi\n"
		      "sample_call: call sample_speaker; .fill 200, 1, 0x90\n"
		      "sample_tail_call: jmp sample_speaker");
SAMPLE(sample_misread, "vpshufd $0, %xmm0, %xmm1; vmovdqa %ymm0, (%r8); vzeroupper\n"
		       "vpor %xmm0, %xmm1, %xmm2; vpsubsb %fs:(%rax), %xmm1, %xmm2\n"
		       "vmovdqu64 %zmm0, (%rax); vcmpps $0, %xmm0, %xmm1, %xmm2; .byte 0x49, 0x90\n"
		       "sample_misread_end: popq (%rax); pshufd $0, %xmm0, %xmm1; ret");
