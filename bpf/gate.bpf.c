/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The uprobe in the gate. */
#include "bpf/blocks.h"

SEC("uprobe")
int gate_event(struct pt_regs *registers)
{
	struct current current;

	if (is_traced(&current, registers))
		count_trap(&current,
			   (union site_shape){ .cookie = bpf_get_attach_cookie(registers) });
	return 0;
}
