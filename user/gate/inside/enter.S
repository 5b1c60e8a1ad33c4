/* The ways into and out of the gate's C code. A frame that the allocator runs under keeps a frame
 * pointer, for allocbpf's own walks. The call frame information is for the target's unwinder. */

	.section .offsets, "a"	/* struct inside_offsets */
start:
	.long	enter - start
	.long	probe - start
	.long	after_wait - start
	.long	gate_find_object - start
	.long	gate_facts - start
	.long	eh_frame - start

	.text
	.balign	8
	.globl	gate_facts
gate_facts:
	.skip	72

/* Keeps every general register, since a caller that was compiled together with its allocator may
 * rely on any that the allocator leaves alone. */
enter:
	.cfi_startproc
	.cfi_personality 0x1b, gate_personality	/* as an offset of four bytes */
	push	%rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov	%rsp, %rbp
	.cfi_def_cfa_register %rbp
	sub	$32, %rsp	/* struct gate_frame, whose r11 is in place */
	push	%r10
	push	%rax
	push	%r9
	push	%r8
	push	%rcx
	push	%rdx
	push	%rsi
	push	%rdi
	mov	%rsp, %rdi
	mov	%r11, %rsi
	call	gate_call
	mov	%rax, -16(%rbp)
	test	%rax, %rax
	pop	%rdi
	pop	%rsi
	pop	%rdx
	pop	%rcx
	pop	%r8
	pop	%r9
	pop	%rax
	pop	%r10
	mov	-8(%rbp), %r11
	leave
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	jz	1f
	jmp	*-24(%rsp)
1:	ret
	.cfi_endproc

/* Calls the function in rsi with the arguments of the frame in rdi. A function that this one jumps
 * to finds that frame just above its return address. */
	.globl	gate_invoke
gate_invoke:
	.cfi_startproc
	push	%rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov	%rsp, %rbp
	.cfi_def_cfa_register %rbp
	push	%rdi		/* twice, to keep the stack aligned */
	push	%rdi
	mov	%rsi, %r11
	mov	40(%rdi), %r9
	mov	32(%rdi), %r8
	mov	24(%rdi), %rcx
	mov	16(%rdi), %rdx
	mov	8(%rdi), %rsi
	mov	(%rdi), %rdi
	call	*%r11
	leave
	.cfi_def_cfa %rsp, 8
	.cfi_restore %rbp
	ret
	.cfi_endproc

/* The kernel emulates a one-byte nop under a probe, where it would have to single-step others. */
	.globl	gate_report
gate_report:
	.cfi_startproc
	push	%rbp
	.cfi_def_cfa_offset 16
	.cfi_offset %rbp, -16
	mov	%rcx, %rbp
probe:
	nop
	pop	%rbp
	.cfi_def_cfa_offset 8
	.cfi_restore %rbp
	ret
	.cfi_endproc

/* The rest of a wait that a pause interrupted, with a struct wait_frame on the stack. Like the
 * system call that it stands for, it changes no flags, and no registers but rax, rcx and r11. */
	.set	CALL_WHEN_READY, 40
	.set	ARGUMENTS, 48
	.set	RETURN_ADDRESS, 96
	.set	FRAME_AND_RED_ZONE, 104 + 128
	.set	EAGAIN, 11

	.cfi_startproc
	.cfi_def_cfa_offset FRAME_AND_RED_ZONE
	.cfi_offset %rip, RETURN_ADDRESS - FRAME_AND_RED_ZONE
	syscall
after_wait:
	mov	RETURN_ADDRESS(%rsp), %r11
	mov	CALL_WHEN_READY(%rsp), %rcx
	jrcxz	finish
	mov	%rax, %rcx
	jrcxz	timed_out
	lea	-1(%rax), %rcx
	jrcxz	ready
	jmp	finish		/* with the error of poll, which is EINTR */
timed_out:
	mov	$-EAGAIN, %rax
	jmp	finish
ready:
	mov	CALL_WHEN_READY(%rsp), %rax
	lea	-2(%r11), %r11	/* back to the thread's own system call */
finish:
	mov	ARGUMENTS(%rsp), %rdi
	mov	ARGUMENTS + 8(%rsp), %rsi
	mov	ARGUMENTS + 16(%rsp), %rdx
	mov	ARGUMENTS + 24(%rsp), %r10
	mov	ARGUMENTS + 32(%rsp), %r8
	lea	FRAME_AND_RED_ZONE(%rsp), %rsp
	.cfi_def_cfa_offset 0
	.cfi_register %rip, %r11
	jmp	*%r11
	.cfi_endproc

	.section .note.GNU-stack, "", @progbits
