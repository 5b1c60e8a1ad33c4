#include "user/ingest/events.h"

#include <string.h>
#include <sys/wait.h>

/* Returns whether the record's hash will always lead to the trace. */
static bool unwind(struct fold *fold, struct target *target, const struct record_with_stack *record,
		   struct trace *trace)
{
	__u64 kernel_frames[MAX_KERNEL_FRAMES];
	const __u64 *frames = record->frames;
	size_t depth = record->depth, changes_before = target->code.changes;

	if (record->kernel_stack >= 0) {
		depth = capture_kernel_stack(fold->targets->capture, record->kernel_stack,
					     kernel_frames);
		frames = kernel_frames;
	}

	bool lasting = unwinder_trace(fold->unwinder, &target->java, record, frames, depth,
				      &fold->attachments, trace);

	target->image->facts.java_problem = target->java.problem;
	if (target->code.changes != changes_before)
		target_review_modules(fold->targets, target);
	return lasting;
}

static uint32_t intern_stack(struct fold *fold, struct target *target, struct view *view,
			     const struct record_with_stack *record)
{
	struct stacks *stacks = &fold->targets->profile->stacks;
	union trace_buffer buffer;
	bool lasting = unwind(fold, target, record, &buffer.trace);

	if (buffer.trace.requester == REQUESTER_ALLOCATOR && record->head.type == RECORD_ALLOCATE) {
		if (lasting)
			cache_put(&fold->stack_traces, record->hash, STACK_NESTED);
		return STACK_NESTED;
	}

	uint32_t index = stacks_intern(stacks, view, &buffer.trace);

	if (lasting && index != view->other)
		cache_put(&fold->stack_traces, record->hash, stacks_handle(stacks, index));
	return index;
}

static void fold_time(struct fold *fold, struct target *target,
		      const struct record_with_stack *record)
{
	union trace_buffer buffer;

	unwind(fold, target, record, &buffer.trace);
	if (buffer.trace.requester == REQUESTER_ALLOCATOR)
		image_spend_time(target->image,
				 stacks_intern(&fold->targets->profile->stacks,
					       &target->image->views[VIEW_HEAP], &buffer.trace));
}

static uint32_t stack_of(struct fold *fold, struct target *target, enum view_kind kind,
			 const struct record_head *head, uint32_t stack)
{
	struct view *view = &target->image->views[kind];

	if (stack == STACK_FOLLOWS)
		return intern_stack(fold, target, view, (const struct record_with_stack *)head);
	return stacks_resolve(&fold->targets->profile->stacks, view, stack);
}

static void show_event(const struct fold *fold, const struct target *target,
		       struct heap_event event)
{
	event.pid = target->process.pid;
	if (fold->observer.see)
		fold->observer.see(fold->observer.context, &event);
}

static void fold_allocation(struct fold *fold, struct target *target,
			    const struct allocation_record *record)
{
	const struct allocation allocation = {
		.address = record->address,
		.size = record->size,
		.time = record->head.time,
		.stack = stack_of(fold, target, VIEW_HEAP, &record->head, record->stack),
		.weight = record->weight,
	};

	if (allocation.stack == STACK_NESTED)
		return;
	show_event(fold, target,
		   (struct heap_event){ .address = record->address, .size = record->size });
	image_allocate(target->image, &allocation);
}

static void fold_release(const struct fold *fold, struct target *target,
			 const struct release_record *record)
{
	enum record_type type = record->head.type;

	if (type == RECORD_RELEASE || type == RECORD_RELEASE_PENDING)
		show_event(fold, target,
			   (struct heap_event){ .is_release = true, .address = record->address });
	if (type == RECORD_RELEASE)
		image_release(target->image, record->address, record->head.time);
	else if (type == RECORD_RELEASE_PENDING)
		image_begin_release(target->image, record->address);
	else if (type == RECORD_RELEASE_FINISHED)
		image_finish_release(target->image, record->address, record->head.time);
	else
		image_cancel_release(target->image, record->address);
}

static void fold_code(struct fold *fold, struct target *target, const struct mapping_record *record,
		      const char *path)
{
	size_t changes_before = target->code.changes;

	code_map_remove(&target->code, record->gone_start, record->gone_length, record->began);
	code_map_remove(&target->code, record->start, record->length, RANGE_ANY_AGE);
	/* BPF goes by the process's total of code, which another thread can mask by adding some. */
	if (target->code.changes != changes_before && !(record->flags & MAPPING_NEW_GENERATION))
		__atomic_fetch_add(&target->shared->generation, 1, __ATOMIC_SEQ_CST);
	if (record->flags & MAPPING_EXECUTABLE)
		code_map_add(&target->code,
			     &(struct mapping){
				     .start = record->start,
				     .end = record->start + record->length,
				     .file_offset = record->file_offset,
				     .inode = record->inode,
				     .path = path ?: "",
			     },
			     record->head.time);
	if (target->code.changes != changes_before)
		target_review_modules(fold->targets, target);
}

static enum memory_kind kind_of(const struct mapping_record *record, const char *path,
				const struct trace *trace)
{
	enum requester requester = trace ? trace->requester : REQUESTER_PROGRAM;
	bool is_memory = record->flags & MAPPING_ON_TMPFS || (path && is_shared_memory(path));

	if (record->flags & MAPPING_SHARED && (!path || is_memory))
		return MEMORY_SHARED;
	if (path && !strcmp(path, "/dev/zero"))
		path = NULL;
	if (record->flags & MAPPING_THREAD_STACK || requester == REQUESTER_THREADS)
		return MEMORY_THREAD_STACK;
	if (requester == REQUESTER_LINKER)
		return MEMORY_LIBRARY;
	if (path && record->flags & MAPPING_EXECUTABLE)
		return MEMORY_LIBRARY;
	if (path)
		return is_memory ? MEMORY_SHARED : MEMORY_FILE;
	if (requester == REQUESTER_ALLOCATOR ||
	    record->flags & (MAPPING_IN_ALLOCATOR | MAPPING_BREAK))
		return MEMORY_ALLOCATOR;
	return MEMORY_ANONYMOUS;
}

static void fold_regions(struct fold *fold, struct target *target,
			 const struct mapping_record *record, const char *path)
{
	struct regions *regions = &target->image->regions;

	if (!record->length) {
		if (record->flags & MAPPING_SEGMENT)
			regions_detach(regions, record->gone_start, record->began);
		else
			regions_unmap(regions, record->gone_start, record->gone_length,
				      record->began);
		return;
	}

	uint32_t stack = stack_of(fold, target, VIEW_PAGES, &record->head, record->stack);
	struct new_region region = {
		.start = record->start,
		.length = record->length,
		.time = record->head.time,
		.stack = stack,
		.kind = kind_of(record, path, regions->stacks->entries[stack].trace),
		.path = path,
		.is_segment = record->flags & MAPPING_SEGMENT,
	};

	if (record->flags & MAPPING_IN_PIECES)
		regions_move_pieces(regions, record->gone_start, !record->gone_length,
				    record->began, &region);
	else if (record->flags & MAPPING_MOVED)
		regions_move(regions, record->gone_start, record->gone_length, record->began,
			     &region);
	else
		regions_map(regions, &region);
}

static void fold_mapping(struct fold *fold, struct target *target,
			 const struct mapping_record *record)
{
	if (record->flags & MAPPING_OURS) {
		regions_map_own(&target->image->regions, record->start, record->length,
				record->head.time);
		return;
	}

	SCOPED char *path = attachments_path(&fold->attachments, &record->head);

	if (record->inode && !path)
		path = xstrdup("(a file)");
	fold_code(fold, target, record, path);
	fold_regions(fold, target, record, path);
}

static void fold_size(struct target *target, const struct size_record *record)
{
	struct image *image = target->image;
	uint64_t *gaps = &image->views[VIEW_PAGES].losses.counts[LOSS_COVERAGE];
	const struct process_size size = {
		.rss_bytes = record->anonymous_bytes + record->shared_bytes + record->file_bytes,
		.anonymous_bytes = record->anonymous_bytes,
		.shared_bytes = record->shared_bytes,
		.swap_bytes = record->swap_bytes,
		.is_killed = record->is_killed,
	};

	/* BPF sees the counters without what each CPU has yet to add, so a scan at exit is better.
	 */
	if (size.rss_bytes && !target->has_last_scan)
		target_note_size(target, &size, record->head.time);
	target->leaving_time = record->head.time;
	/* One exit may send two of these. */
	if (record->mapped_bytes && !regions_agree_at_exit(&image->regions, record->mapped_bytes,
							   record->stack_start, record->head.time))
		*gaps = MAX(*gaps, 1);
}

static struct ending ending_of(const struct exit_record *record)
{
	int status = (int)record->wait_status;

	if (WIFEXITED(status))
		return (struct ending){ END_EXIT, WEXITSTATUS(status) };
	return (struct ending){ record->out_of_memory ? END_OOM : END_SIGNAL, WTERMSIG(status) };
}

static void fold_event(struct fold *fold, struct target *target, const struct record_head *head)
{
	if (head->type <= RECORD_RELEASE_CANCELLED && target->image->facts.probes_off)
		return;
	image_advance(target->image, head->time);
	switch (head->type) {
	case RECORD_ALLOCATE:
		fold_allocation(fold, target, (const struct allocation_record *)head);
		break;
	case RECORD_RELEASE:
	case RECORD_RELEASE_PENDING:
	case RECORD_RELEASE_FINISHED:
	case RECORD_RELEASE_CANCELLED:
		fold_release(fold, target, (const struct release_record *)head);
		break;
	case RECORD_MAPPING:
		fold_mapping(fold, target, (const struct mapping_record *)head);
		break;
	case RECORD_SIZE:
		fold_size(target, (const struct size_record *)head);
		break;
	case RECORD_TIME:
		fold_time(fold, target, (const struct record_with_stack *)head);
		break;
	case RECORD_ANCHOR_GONE:
		target_lose_anchor(fold->targets, target);
		break;
	case RECORD_EXIT:
		target_end(fold->targets, target, ending_of((const struct exit_record *)head),
			   head->time);
		break;
	default:
		break;
	}
}

/* NULL for a record of a process that is no longer followed. */
static struct target *target_of(const struct fold *fold, const struct record_head *head)
{
	struct target *target = fold->targets->slots[head->process];

	return target && target->image ? target : NULL;
}

static void fold_record(struct fold *fold, const struct ring_record *record)
{
	const struct record_head *head = record->head;
	struct target *target = target_of(fold, head);

	if (head->type >= RECORD_NEW_PROCESS) {
		strangers_add(fold->targets, head);
		return;
	}
	if (!target)
		return;
	if (head->type == RECORD_STACK_MEMORY || head->type == RECORD_PATH) {
		attachments_add(&fold->attachments, (const struct attachment_record *)head,
				record->size - offsetof(struct attachment_record, bytes));
		return;
	}
	while (head->image != (uint8_t)target->image->facts.number)
		target_exec(fold->targets, target,
			    head->type == RECORD_EXEC ? ((const struct exec_record *)head)->name
						      : NULL,
			    head->time);
	fold_event(fold, target, head);
	if (fold->attachments.latest)
		attachments_finish(&fold->attachments, head);
}

/* A large table of blocks misses the cache at every event, so a batch's misses are overlapped. */
static void prefetch(const struct fold *fold, const struct record_head *head)
{
	const struct target *target = target_of(fold, head);

	if (target && target->image->blocks && head->type <= RECORD_RELEASE_PENDING)
		live_blocks_prefetch(target->image->blocks,
				     ((const struct release_record *)head)->address);
}

void fold_records(struct fold *fold, const struct ring_record *records, size_t count)
{
	for (size_t i = 0; i < count; i++)
		prefetch(fold, records[i].head);
	for (size_t i = 0; i < count; i++)
		fold_record(fold, &records[i]);
}
