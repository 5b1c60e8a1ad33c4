/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The system calls that change an address space: for the pages view, to check the heap against, and
 * to know which code is where.
 *
 * These two tracepoints need no tracefs. They see every system call on the machine, so each
 * looks at the number first. */
#include "bpf/abi/gate.h"
#include "bpf/announcements.h"
#include "bpf/arch/system_calls.h"
#include "bpf/calls.h"
#include "bpf/memory_size.h"
#include "bpf/path.h"

#include <linux/mman.h>
#include <linux/stat.h>

/* As much as one page of page-table entries maps. */
#define HUGE_PAGE_BYTES (PAGE_BYTES / sizeof(__u64) * PAGE_BYTES)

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
	enum system_call call = system_call_of(context[1]);
	struct current current;

	if (likely(call == CALL_OTHER) || !current_thread(&current, DROPPED_CODE))
		return 0;
	if (call >= CALL_EXIT_GROUP) {
		send_last_size(&current, call == CALL_EXIT_GROUP);
		return 0;
	}

	struct mm_struct *memory = bpf_get_current_task_btf()->mm;

	current.thread->system_call.began = bpf_ktime_get_ns();
	current.thread->system_call.code_pages = memory->exec_vm;
	current.thread->system_call.all_pages = memory->total_vm;
	current.thread->system_call.program_break = memory->brk;
	return 0;
}

/* The kernel rounds lengths up to the size of a mapping's pages. USUAL is the guess for when the
 * map is locked. */
static __always_inline __u64 page_bytes_at(__u64 address, __u64 usual)
{
	struct area area = { .page_bytes = usual };

	if (address & (HUGE_PAGE_BYTES - 1))
		return PAGE_BYTES;
	find_area(address, &area);
	return area.page_bytes;
}

/* The nodes in /dev are on a tmpfs too. */
static __always_inline bool is_on_tmpfs(struct file *file)
{
	return BPF_CORE_READ(file, f_inode, i_sb, s_magic) == TMPFS_MAGIC &&
	       S_ISREG(BPF_CORE_READ(file, f_inode, i_mode));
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
		record->flags = is_on_tmpfs(file) ? MAPPING_ON_TMPFS : 0;
		page = page_bytes_of(file);
	} else if (flags & MAP_HUGETLB) {
		__u64 shift = flags >> MAP_HUGE_SHIFT & MAP_HUGE_MASK;

		page = shift ? 1ULL << shift : page_bytes_at(record->start, HUGE_PAGE_BYTES);
	}
	record->length = round_up(arguments[1], page);
	/* Multiplied, not chosen: each branch here would double the verifier's work. */
	record->flags |= (arguments[2] / PROT_EXEC & 1) * MAPPING_EXECUTABLE |
			 (flags / MAP_SHARED & 1) * MAPPING_SHARED |
			 ((flags / MAP_STACK | flags / MAP_GROWSDOWN) & 1) * MAPPING_THREAD_STACK;
	if (arguments[4] >> 32 == GATE_MAPPING_MARK)
		record->flags = MAPPING_OURS;
	return file;
}

static __always_inline void describe_mremap(struct mapping_record *record, const __u64 *arguments)
{
	__u64 page = page_bytes_at(record->start, PAGE_BYTES);

	record->gone_start = arguments[0];
	record->gone_length = round_up(arguments[1], page);
	record->length = round_up(arguments[2], page);
	record->flags = MAPPING_MOVED;
	/* From Linux 6.17 on, such a call may move several mappings. */
	if (arguments[3] & MREMAP_FIXED && record->length == record->gone_length)
		record->flags |= MAPPING_IN_PIECES;
	if (arguments[3] & MREMAP_DONTUNMAP)
		record->gone_length = 0;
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

/* The call is not told the size. While another thread has the map locked, the growth must serve. */
static __always_inline void describe_segment(struct mapping_record *record, __u64 pages_before)
{
	__u64 pages = bpf_get_current_task_btf()->mm->total_vm;
	struct area area = {
		.end = record->start +
		       (pages > pages_before ? pages - pages_before : 1) * PAGE_BYTES,
	};

	find_area(record->start, &area);
	record->length = area.end - record->start;
	record->flags = MAPPING_SHARED | MAPPING_SEGMENT;
}

/* A call that is given a fixed address clears the place first, and may fail only after that. */
static __always_inline void describe_failure(struct mapping_record *record,
					     const struct finished_call *finished,
					     __u64 pages_before)
{
	const __u64 *arguments = finished->arguments;
	bool moves = finished->call == CALL_MREMAP;
	__u64 start = arguments[moves ? 4 : 0], length = round_up(arguments[1 + moves], PAGE_BYTES);
	struct area area;

	if ((moves || finished->call == CALL_MMAP) &&
	    arguments[3] & (moves ? MREMAP_FIXED : MAP_FIXED) &&
	    bpf_get_current_task_btf()->mm->total_vm < pages_before &&
	    find_area(start, &area) == -ENOENT && find_area(start + length - 1, &area) == -ENOENT) {
		record->gone_start = start;
		record->gone_length = length;
	}
}

/* It is global, so that the verifier checks it by itself, and not the walk again after each of its
 * branches. */
__noinline int describe_call(struct mapping_record *record, struct traced_thread *thread,
			     struct finished_call *finished)
{
	if (!record || !thread || !finished)
		return 0;
	system_call_translate(finished);

	const __u64 *arguments = finished->arguments;
	__u64 call = finished->call;

	thread->system_call.file = 0;
	record->start = finished->result;
	if (is_error(finished->result)) {
		describe_failure(record, finished, thread->system_call.all_pages);
	} else if (call == CALL_MMAP) {
		thread->system_call.file = (__u64)describe_mmap(record, arguments);
	} else if (call == CALL_MUNMAP) {
		record->gone_start = arguments[0];
		record->gone_length = round_up(arguments[1], PAGE_BYTES);
	} else if (call == CALL_MREMAP) {
		describe_mremap(record, arguments);
	} else if (call == CALL_BRK) {
		describe_brk(record, arguments[0], thread->system_call.program_break);
	} else if (call == CALL_SHMAT || call == CALL_IO_SETUP) {
		describe_segment(record, thread->system_call.all_pages);
	} else if (call == CALL_SHMDT || call == CALL_IO_DESTROY) {
		record->gone_start = arguments[0];
		record->gone_length = PAGE_BYTES;
		record->flags = MAPPING_SEGMENT;
	} else if (call == CALL_MAP_SHADOW_STACK) {
		record->length = round_up(arguments[1], PAGE_BYTES);
		record->flags = MAPPING_THREAD_STACK;
	}
	return 0;
}

static __always_inline bool send_mapping(struct walker *walker, struct current *current,
					 __u64 *context, enum priority priority)
{
	struct mapping_record *record = &walker->record.mapping;
	bool urgent = record->flags & MAPPING_EXECUTABLE; /* its file may soon be gone */

	if (record->flags & MAPPING_OURS)
		return send(record, sizeof(*record), PRIORITY_LIFE, false);
	if (current->thread->system_call.file)
		send_path(walker, (struct file *)current->thread->system_call.file, priority);
	if (record->length) {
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
	__u64 expected = current->thread->system_call.code_pages +
			 new_code * (record->length >> settings.page_shift);
	bool code_went = current->task->mm->exec_vm < expected;
	bool about_code = new_code || code_went;

	if (!record->length && !record->gone_length)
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
	else if (!record->length)
		count_dropped(current, DROPPED_UNMAPPING);
	else if (!record->gone_length &&
		 current->task->mm->total_vm >= current->thread->system_call.all_pages +
							(record->length >> settings.page_shift))
		count_dropped(current, DROPPED_MAPPING);
	else
		count_dropped(current, DROPPED_PAGES);
}

SEC("tp_btf/sys_exit")
int mapping_exit(__u64 *context)
{
	const struct pt_regs *registers = (struct pt_regs *)context[0];
	enum system_call call = system_call_of(system_call_number(registers));
	struct current current;

	if (likely(call == CALL_OTHER) || call >= CALL_EXIT_GROUP)
		return 0;
	if (!current_thread(&current, DROPPED_CODE)) {
		announce_new_process();
		return 0;
	}

	__u64 began = current.thread->system_call.began;

	/* A call that seccomp turns away returns, with any result, without having been entered. */
	current.thread->system_call.began = 0;
	if (!began)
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
	};

	/* The buffer is free until the walk, which needs all of the program's stack. */
	struct finished_call *finished = (struct finished_call *)walker->buffer.words;

	system_call_read(finished, call, registers, context[1]);
	describe_call(&walker->record.mapping, current.thread, finished);
	if (settings.frame_pointers && is_in_allocator(current.thread, registers->sp))
		walker->record.mapping.flags |= MAPPING_IN_ALLOCATOR;
	report_mapping(walker, &current, context);
	return_walker(walker);
	return 0;
}
