/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The program behind the heap view under --fast. It runs at the uprobe in a gate, which has
 * already chosen the blocks to sample, and passes each event on to user space. */
#include "bpf/abi/gate.h"
#include "bpf/blocks.h"

SEC("uprobe")
int gate_event(struct pt_regs *registers)
{
	struct current current;

	if (!is_traced(&current, registers))
		return 0;

	__u64 type = register_value(registers, argument_register(1));
	__u64 address = register_value(registers, argument_register(2));
	__u64 size = register_value(registers, argument_register(3));

	count_trap(&current, (union site_shape){ .cookie = 0 });
	if (type == RECORD_RELEASE || type == RECORD_RELEASE_PENDING ||
	    type == RECORD_RELEASE_FINISHED || type == RECORD_RELEASE_CANCELLED) {
		send_release(&current, type, address);
	} else if (type != RECORD_ALLOCATE) {
		/* With an address, it is a new block that the gate had no room to remember. */
		if (address)
			count_dropped(&current, DROPPED_ALLOCATION);
		else
			count_dropped(&current, DROPPED_HEAP);
	} else if (is_of_wanted_size(size)) {
		struct allocation_record record = {
			.head = quick_head(&current, type),
			.address = address,
			.size = size,
			.weight = 1,
			.stack = STACK_NONE,
		};

		send_allocation(&current, registers, FRAME_POINTER_RULE, &record);
	}
	return 0;
}
