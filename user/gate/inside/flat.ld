/* One run of bytes that works at any address, and has nothing to write to. */
SECTIONS
{
	.text : { *(.offsets) *(.text .text.*) *(.rodata .rodata.*) }
	.eh_frame : ALIGN(8) { eh_frame = .; *(.eh_frame) }
	.data : { *(.data .data.* .bss .bss.*) }
	/DISCARD/ : { *(.comment .note.*) }
}
ASSERT(SIZEOF(.data) == 0, "the gate's variables belong in struct gate_state")
