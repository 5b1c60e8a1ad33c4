/* The ways into and out of call.c. Every frame here keeps a frame pointer. */

	.section .offsets, "a"	/* struct inside_offsets */
start:
	.long	enter - start
	.long	probe - start

	.text
enter:
	push	%rbp
	mov	%rsp, %rbp
	push	%r9		/* struct frame */
	push	%r8
	push	%rcx
	push	%rdx
	push	%rsi
	push	%rdi
	mov	%rsp, %rdi
	mov	%r11, %rsi
	call	gate_call
	mov	%rdx, %r11	/* go_on_at */
	pop	%rdi
	pop	%rsi
	pop	%rdx
	pop	%rcx
	pop	%r8
	pop	%r9
	pop	%rbp
	test	%r11, %r11
	jz	1f
	jmp	*%r11
1:	ret

/* The kernel emulates a one-byte nop under a probe, where it would have to single-step others. */
	.globl	gate_report
gate_report:
	push	%rbp
	mov	%rcx, %rbp
probe:
	nop
	pop	%rbp
	ret

	.section .note.GNU-stack, "", @progbits
