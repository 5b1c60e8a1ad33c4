/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What a gate holds in its registers when it passes its probe.
 *
 * The first three argument registers have a heap record's type, address and size. The frame
 * pointer leads to the caller of the allocator. */
#pragma once

#include "bpf/abi/sites.h"

/* In the place of a type: a block found no room, or blocks were released without being named. */
#define GATE_DROPPED 255

/* The upper half of the descriptor in the gate's own calls of mmap, which the kernel ignores. */
#define GATE_MAPPING_MARK 0x67617465ULL
