/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What BPF must know of a gate, the code that --fast puts into a target to sample its
 * allocations.
 *
 * The gate reports an event by passing a uprobe. Its first three argument registers then hold
 * the type of a heap record, the block's address and its size. Its frame pointer leads to the
 * caller of the allocator. */
#pragma once

#include "bpf/abi/sites.h"

/* The gate passes this instead of a record type when it has lost an event: its table had no room
 * for a block, or blocks were released and it cannot say which. */
#define GATE_DROPPED 255

/* The gate puts this in the upper 32 bits of the descriptor when it calls mmap itself. The kernel
 * ignores those bits, and BPF can tell such calls from the program's. */
#define GATE_MAPPING_MARK 0x67617465ULL
