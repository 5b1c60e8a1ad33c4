/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reading the kernel's own account of the current address space: the bounds and page size of a
 * mapping, and the counters of resident pages.
 *
 * A lookup of a mapping fails while another thread is changing the mappings, so every caller has
 * a guess to fall back on. */
#pragma once

#include "bpf/send.h"

#include <asm-generic/errno-base.h>
#include <linux/magic.h>

#define SIGKILL 9

/* A mapping, as the kernel has it. */
struct area {
	__u64 start, end;
	__u64 page_bytes;
};

static __always_inline __u64 page_bytes_of(struct file *file)
{
	struct super_block *system = BPF_CORE_READ(file, f_inode, i_sb);

	return BPF_CORE_READ(system, s_magic) == HUGETLBFS_MAGIC
		       ? BPF_CORE_READ(system, s_blocksize)
		       : PAGE_BYTES;
}

static long take_area(struct task_struct *task, struct vm_area_struct *found, struct area *area)
{
	area->start = found->vm_start;
	area->end = found->vm_end;
	area->page_bytes = page_bytes_of(BPF_CORE_READ(found, vm_file));
	return 0;
}

/* Fills in AREA for the mapping at ADDRESS. Returns 0, or -ENOENT if nothing is mapped there. It
 * also fails while another thread has the mappings locked. After a failure, AREA is as it was. */
static __always_inline long find_area(__u64 address, struct area *area)
{
	return bpf_find_vma(bpf_get_current_task_btf(), address, take_area, area, 0);
}

/* The kernel's counters of an address space's pages, in its order. */
enum page_counter { MM_FILEPAGES, MM_ANONPAGES, MM_SWAPENTS, MM_SHMEMPAGES };

static __always_inline __u64 counted_bytes(struct mm_struct *memory, enum page_counter counter)
{
	struct mm_struct___before_6_2 *older = (void *)memory;
	__s64 pages = 0;

	if (bpf_core_field_exists(older->rss_stat.count))
		bpf_probe_read_kernel(&pages, sizeof(pages),
				      (long *)&older->rss_stat.count + counter);
	else if (bpf_core_field_exists(memory->rss_stat[0].count))
		bpf_probe_read_kernel(&pages, sizeof(pages),
				      (char *)&memory->rss_stat[0].count +
					      counter * bpf_core_type_size(struct percpu_counter));
	return pages > 0 ? pages * PAGE_BYTES : 0;
}

/* Sends the memory figures of a process that is about to exit or exec. Afterwards /proc cannot tell
 * them, and user space may never have looked at a short-lived process. On older kernels an exiting
 * thread has no memory left, and nothing is sent. */
static __always_inline void send_last_size(const struct current *current, bool is_exiting)
{
	struct mm_struct *memory = bpf_get_current_task_btf()->mm;

	if (!memory)
		return;

	struct size_record record = {
		.head = new_head(current, RECORD_SIZE),
		.anonymous_bytes = counted_bytes(memory, MM_ANONPAGES),
		.shared_bytes = counted_bytes(memory, MM_SHMEMPAGES),
		.file_bytes = counted_bytes(memory, MM_FILEPAGES),
		.swap_bytes = counted_bytes(memory, MM_SWAPENTS),
		.is_killed = bpf_get_current_task_btf()->signal->group_exit_code == SIGKILL,
	};
	struct area stack = { 0 };

	if (is_exiting && memory->mm_users.counter == 1 &&
	    !find_area(memory->start_stack, &stack)) {
		record.mapped_bytes = memory->total_vm * PAGE_BYTES;
		record.stack_start = stack.start;
	}
	send(&record, sizeof(record), PRIORITY_LIFE, false);
}
