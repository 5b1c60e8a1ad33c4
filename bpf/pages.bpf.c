/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The system calls that change an address space: for the pages view, and in every view to know
 * which code is where.
 *
 * These two tracepoints need no tracefs. They see every system call on the machine, so each
 * looks at the number first. */
#include "bpf/abi/gate.h"
#include "bpf/calls.h"
#include "bpf/path.h"

#include <linux/magic.h>
#include <linux/mman.h>

#define MAX_ERRNO 4095
#define DEFAULT_HUGE_PAGE_SHIFT 21

static __always_inline bool changes_mappings(long number)
{
	return (number == SYSCALL_MMAP || number == SYSCALL_MUNMAP || number == SYSCALL_BRK ||
		number == SYSCALL_MREMAP || number == SYSCALL_SHMAT || number == SYSCALL_SHMDT) &&
	       !in_32_bit_system_call();
}

static __always_inline __u64 round_up(__u64 bytes, __u64 page)
{
	return (bytes + page - 1) & ~(page - 1);
}

static __always_inline struct file *file_of(__u32 descriptor)
{
	struct files_struct *files = bpf_get_current_task_btf()->files;
	struct fdtable *table = BPF_CORE_READ(files, fdt);
	void *file = NULL;

	if (descriptor < BPF_CORE_READ(table, max_fds))
		bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + descriptor);
	return file;
}

SEC("tp_btf/sys_enter")
int mapping_enter(__u64 *context)
{
	struct current current;

	if (likely(!changes_mappings((long)context[1])) || !current_thread(&current, DROPPED_CODE))
		return 0;

	struct mm_struct *memory = bpf_get_current_task_btf()->mm;

	current.thread->system_call.began = bpf_ktime_get_ns();
	current.thread->system_call.code_pages = memory->exec_vm;
	current.thread->system_call.all_pages = memory->total_vm;
	current.thread->system_call.program_break = memory->brk;
	return 0;
}

/* Returns the file, if there is one. */
static __always_inline struct file *describe_mmap(struct mapping_record *record,
						  const __u64 *arguments)
{
	__u64 flags = arguments[3], page = PAGE_BYTES;
	struct file *file = flags & MAP_ANONYMOUS ? NULL : file_of(arguments[4]);

	if (file) {
		record->inode = BPF_CORE_READ(file, f_inode, i_ino);
		record->file_offset = arguments[5];
		if (BPF_CORE_READ(file, f_inode, i_sb, s_magic) == HUGETLBFS_MAGIC)
			page = BPF_CORE_READ(file, f_inode, i_sb, s_blocksize);
	} else if (flags & MAP_HUGETLB) {
		page = 1ULL << ((flags >> MAP_HUGE_SHIFT & MAP_HUGE_MASK)
					?: DEFAULT_HUGE_PAGE_SHIFT);
	}
	record->length = round_up(arguments[1], page);
	/* Multiplied, not chosen: each branch here would double the verifier's work. */
	record->flags = (arguments[2] / PROT_EXEC & 1) * MAPPING_EXECUTABLE |
			(flags / MAP_SHARED & 1) * MAPPING_SHARED |
			(flags / MAP_STACK & 1) * MAPPING_THREAD_STACK;
	return file;
}

static __always_inline void describe_brk(struct mapping_record *record, __u64 wanted, __u64 before)
{
	__u64 old_end = round_up(before, PAGE_BYTES), new_end = round_up(wanted, PAGE_BYTES);

	/* A query, or a failure, returns the break as it is. */
	if (record->start != wanted)
		return;
	record->flags = MAPPING_BREAK;
	if (new_end > old_end) {
		record->start = old_end;
		record->length = new_end - old_end;
	} else {
		record->gone_start = new_end;
		record->gone_length = old_end - new_end;
	}
}

static long take_length(struct task_struct *task, struct vm_area_struct *area, __u64 *length)
{
	*length = area->vm_end - area->vm_start;
	return 0;
}

/* shmat is not told the size. While another thread has the map locked, the growth must serve. */
static __always_inline __u64 segment_length(__u64 start, __u64 pages_before)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 pages = task->mm->total_vm;
	__u64 length = pages > pages_before ? (pages - pages_before) * PAGE_BYTES : PAGE_BYTES;

	bpf_find_vma(task, start, take_length, &length, 0);
	return length;
}

static __always_inline void describe(struct mapping_record *record, struct traced_thread *thread,
				     const struct pt_regs *registers)
{
	long number = system_call_number(registers);
	__u64 arguments[6];

	system_call_arguments(registers, arguments);
	thread->system_call.file = 0;
	if (number == SYSCALL_MMAP) {
		thread->system_call.file = (__u64)describe_mmap(record, arguments);
	} else if (number == SYSCALL_BRK) {
		describe_brk(record, arguments[0], thread->system_call.program_break);
	} else if (number == SYSCALL_SHMAT) {
		record->length = segment_length(record->start, thread->system_call.all_pages);
		record->flags = MAPPING_SHARED | MAPPING_SEGMENT;
	} else if (number == SYSCALL_SHMDT) {
		record->gone_start = arguments[0];
		record->gone_length = PAGE_BYTES;
		record->flags = MAPPING_SEGMENT;
	} else {
		record->gone_start = arguments[0];
		record->gone_length = round_up(arguments[1], PAGE_BYTES);
		if (number == SYSCALL_MREMAP) {
			record->length = round_up(arguments[2], PAGE_BYTES);
			record->flags = MAPPING_MOVED;
			if (arguments[3] & MREMAP_DONTUNMAP)
				record->gone_length = 0;
		}
	}
}

static __always_inline bool send_mapping(struct walker *walker, struct current *current,
					 __u64 *context, enum priority priority)
{
	struct mapping_record *record = &walker->record.mapping;
	bool urgent = record->flags & MAPPING_EXECUTABLE; /* its file may soon be gone */

	if (current->thread->system_call.file)
		send_path(walker, (struct file *)current->thread->system_call.file, priority);
	if (settings.pages && record->length) {
		record->stack = walk(walker, current, context, (struct pt_regs *)context[0],
				     (union rule){ .word = 0 }, RECORD_MAPPING);
		if (record->stack == STACK_FOLLOWS)
			return send_with_stack(walker, priority, urgent);
	}
	return send(record, sizeof(*record), priority, urgent);
}

static __always_inline void report_mapping(struct walker *walker, struct current *current,
					   __u64 *context)
{
	struct mapping_record *record = &walker->record.mapping;
	bool new_code = record->flags & MAPPING_EXECUTABLE;
	/* New code that adds less than its length has been mapped over old code. */
	__u64 expected =
		current->thread->system_call.code_pages + new_code * record->length / PAGE_BYTES;
	bool code_went = current->task->mm->exec_vm < expected;
	bool about_code = new_code || code_went;

	if ((!record->length && !record->gone_length) || (!settings.pages && !about_code))
		return;
	/* Here, before other code can run at the address: user space would be too late. */
	if (code_went) {
		__sync_fetch_and_add(&current->process->generation, 1);
		record->flags |= MAPPING_NEW_GENERATION;
	}
	if (send_mapping(walker, current, context, about_code ? PRIORITY_LIFE : PRIORITY_EVENT))
		return;
	if (about_code)
		count_dropped(current, DROPPED_CODE);
	else
		count_dropped(current, DROPPED_PAGES);
}

/* A thread makes those for allocbpf, so they are not its program's doing. */
static __always_inline bool maps_a_gate(const struct pt_regs *registers)
{
	__u64 arguments[6];

	system_call_arguments(registers, arguments);
	return system_call_number(registers) == SYSCALL_MMAP &&
	       arguments[4] >> 32 == GATE_MAPPING_MARK;
}

SEC("tp_btf/sys_exit")
int mapping_exit(__u64 *context)
{
	const struct pt_regs *registers = (struct pt_regs *)context[0];
	__u64 result = context[1];
	struct current current;

	if (likely(!changes_mappings(system_call_number(registers))) ||
	    !current_thread(&current, DROPPED_CODE))
		return 0;

	__u64 began = current.thread->system_call.began;

	/* A call that seccomp turns away returns, with any result, without having been entered. */
	current.thread->system_call.began = 0;
	if (!began || result >= (__u64)-MAX_ERRNO || maps_a_gate(registers))
		return 0;

	struct walker *walker = take_walker();

	if (!walker) {
		__sync_fetch_and_add(&current.process->generation, 1);
		count_dropped(&current, DROPPED_CODE);
		return 0;
	}
	walker->record.mapping = (struct mapping_record){
		.head = new_head(&current, RECORD_MAPPING),
		.began = began,
		.start = result,
	};
	describe(&walker->record.mapping, current.thread, registers);
	if (settings.frame_pointers && is_in_allocator(current.thread, registers->sp))
		walker->record.mapping.flags |= MAPPING_IN_ALLOCATOR;
	report_mapping(walker, &current, context);
	return_walker(walker);
	return 0;
}
