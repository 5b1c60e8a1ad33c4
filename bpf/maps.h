/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The maps that the BPF programs share with each other and with user space.
 *
 * Every program file includes this, and the linker keeps one map of each name. The sizes here
 * are placeholders: user space sets the real ones from the memory budget before loading. */
#pragma once

#include "bpf/arch/prelude.h"

#include "bpf/abi/cache.h"
#include "bpf/runtimes/table.h"

#define ARRAY_MAP(name, element, flags)           \
	struct {                                  \
		__uint(type, BPF_MAP_TYPE_ARRAY); \
		__uint(map_flags, flags);         \
		__uint(max_entries, 1);           \
		__type(key, __u32);               \
		__type(value, element);           \
	} name __weak SEC(".maps")

extern volatile struct reader_state reader;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1);
} ring __weak SEC(".maps");

/* From a pid, as allocbpf's namespace has it, to a slot of `processes`. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} process_slots __weak SEC(".maps");

ARRAY_MAP(processes, struct traced_process, BPF_F_MMAPABLE);
ARRAY_MAP(runtime_layouts, union published_layout, BPF_F_MMAPABLE); /* by slot, then by runtime */
ARRAY_MAP(threads, struct traced_thread, 0);
ARRAY_MAP(open_calls, struct call_bucket, 0);
ARRAY_MAP(walkers, struct walker, 0);
ARRAY_MAP(sampled_blocks, struct sampled_blocks, BPF_F_MMAPABLE);

/* Declares a cache (see bpf/abi/cache.h). All its buckets are in one element of the map, so that a
 * walk looks the map up once and then only indexes it. */
#define CACHE_MAP(name)                                          \
	struct {                                                 \
		__uint(type, BPF_MAP_TYPE_ARRAY);                \
		__uint(map_flags, BPF_F_MMAPABLE);               \
		__uint(max_entries, 1);                          \
		__uint(key_size, sizeof(__u32));                 \
		__uint(value_size, sizeof(struct cache_bucket)); \
	} name __weak SEC(".maps")

CACHE_MAP(rules);

/* The stack-trace map: from the hash of a stack to the handle that user space gave it. */
CACHE_MAP(stack_traces);

struct {
	__uint(type, BPF_MAP_TYPE_STACK_TRACE);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, MAX_KERNEL_FRAMES * sizeof(__u64));
} kernel_stacks __weak SEC(".maps");

static __always_inline void *element_of(void *array, __u32 index)
{
	return bpf_map_lookup_elem(array, &index);
}

static __always_inline struct runtime_layout *layout_of(__u32 slot, enum runtime_id id)
{
	return element_of(&runtime_layouts, slot * RUNTIME_COUNT + id);
}
