/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What BPF must know of a gate, the code that --fast puts into a target to sample its
 * allocations.
 *
 * The gate reports an event by passing a uprobe. Its first three argument registers then hold
 * the type of a heap record, the block's address and its size. Its frame pointer leads to the
 * caller of the allocator. */
#pragma once

#include "bpf/abi/sites.h"

/* In the place of a type: a block found no room, or blocks were released without being named. */
#define GATE_DROPPED 255

/* The upper half of the descriptor in the gate's own calls of mmap, which the kernel ignores. */
#define GATE_MAPPING_MARK 0x67617465ULL
