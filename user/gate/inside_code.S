/* The code of inside/, as bytes to be copied. */
	.section .rodata
	.balign	8
	.globl	inside_code, inside_code_end
inside_code:
	.incbin	INSIDE_CODE
inside_code_end:

	.section .note.GNU-stack, "", @progbits
