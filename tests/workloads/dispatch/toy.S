/* An interpreter that passes for Lua 5.4, with every awkward shape of handler. It runs `outer` 100
 * times. %rbx is the next opcode, and %r12 flips at each LOADKX. */
.macro next
	movzbl (%rbx), %eax
	inc %rbx
	lea table(%rip), %rcx
	jmp *(%rcx,%rax,8)
.endm

	.section .rodata
	.asciz "$LuaVersion: Lua 5.4.0"
outer:	.byte 1, 2, 3, 0, 4, 4, 4, 5, 6, 8, 2, 7
	.org outer + 16
	.byte 5, 7 /* what outer's LOADFALSE runs */
	.org outer + 32
	.byte 7 /* and what that one's does */

	.section .data.rel.ro, "aw"
	.balign 8
table:	.quad plain, shared, shared, runs_on, branches, calls, after_call, halts, cold
	.set slot, 0
	.rept 74
	.quad unused + slot
	.set slot, slot + 1
	.endr

	.text
	.globl main
main:	.cfi_startproc
	push %rbp
	mov $100, %ebp
1:	lea outer(%rip), %rdi
	call run
	dec %ebp
	jnz 1b
	xor %eax, %eax
	pop %rbp
	ret
	.cfi_endproc

run:	.cfi_startproc
	push %rbx
	push %r12
	push %r13
	sub $128, %rsp
	mov %rdi, %rbx
	mov %rdi, %r13
	xor %r12d, %r12d
	next
runs_on:
	xor %eax, %eax
	.nops 6
plain:	xor %edx, %edx
join:	jmp 1f /* emulated, but other code comes here too */
1:	next
shared:	jmp join
branches:
	xor $1, %r12d
	jnz plain
	next
calls:	lea 16(%r13), %rdi
	call run
after_call:
	next
halts:	add $128, %rsp
	pop %r13
	pop %r12
	pop %rbx
	ret
unused:	.fill 74, 1, 0xc3
	.cfi_endproc

cold:	.cfi_startproc
	jmp after_call
	.cfi_endproc

	.section .note.GNU-stack, "", @progbits
