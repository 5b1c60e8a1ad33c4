#include "user/ingest/events.h"

#include <string.h>
#include <sys/eventfd.h>
#include <sys/wait.h>

/* Returns whether the record's hash will always lead to the trace. */
static bool unwind(struct recorder *recorder, struct recording *recording,
		   const struct record_with_stack *record, struct trace *trace)
{
	__u64 kernel_frames[MAX_KERNEL_FRAMES];
	const __u64 *frames = record->frames;
	size_t depth = record->depth, changes_before = recording->code.changes;

	if (record->kernel_stack >= 0) {
		depth = capture_kernel_stack(recorder->capture, record->kernel_stack,
					     kernel_frames);
		frames = kernel_frames;
	}

	bool is_cacheable = unwinder_trace(recorder->unwinder, &recording->runtimes, record, frames,
					   depth, &recorder->payloads, trace);

	memcpy(recording->image->facts.runtime_lacks, recording->runtimes.missing,
	       sizeof(recording->runtimes.missing));
	if (recording->code.changes != changes_before)
		recording_review_modules(recording);
	return is_cacheable;
}

static uint32_t intern_stack(struct recorder *recorder, struct recording *recording,
			     struct view *view, const struct record_with_stack *record)
{
	struct stacks *stacks = &recorder->profile->stacks;
	union trace_buffer buffer;
	bool is_cacheable = unwind(recorder, recording, record, &buffer.trace);

	if (buffer.trace.requester == REQUESTER_ALLOCATOR && record->head.type == RECORD_ALLOCATE) {
		if (is_cacheable)
			cache_put(&recorder->stack_traces, record->hash, STACK_NESTED);
		return STACK_NESTED;
	}

	uint32_t index = stacks_intern(stacks, view, &buffer.trace);

	if (is_cacheable && index != view->other)
		cache_put(&recorder->stack_traces, record->hash, stacks_handle(stacks, index));
	return index;
}

static void apply_time(struct recorder *recorder, struct recording *recording,
		       const struct record_with_stack *record)
{
	union trace_buffer buffer;

	unwind(recorder, recording, record, &buffer.trace);
	if (buffer.trace.requester == REQUESTER_ALLOCATOR)
		image_spend_time(recording->image,
				 stacks_intern(&recorder->profile->stacks,
					       &recording->image->views[VIEW_HEAP], &buffer.trace));
}

static uint32_t stack_of(struct recorder *recorder, struct recording *recording,
			 enum view_kind kind, const struct record_head *head, uint32_t stack)
{
	struct view *view = &recording->image->views[kind];

	if (stack == STACK_FOLLOWS)
		return intern_stack(recorder, recording, view,
				    (const struct record_with_stack *)head);
	return stacks_resolve(&recorder->profile->stacks, view, stack);
}

static void show_event(const struct recorder *recorder, const struct recording *recording,
		       struct heap_event event)
{
	event.pid = recording->process.pid;
	if (recorder->observer.see)
		recorder->observer.see(recorder->observer.context, &event);
}

static void apply_allocation(struct recorder *recorder, struct recording *recording,
			     const struct allocation_record *record)
{
	const struct allocation allocation = {
		.address = record->address,
		.size = record->size,
		.time = record->head.time,
		.stack = stack_of(recorder, recording, VIEW_HEAP, &record->head, record->stack),
		.weight = record->weight,
	};

	if (allocation.stack == STACK_NESTED)
		return;
	show_event(recorder, recording,
		   (struct heap_event){ .address = record->address, .size = record->size });
	image_allocate(recording->image, &allocation);
}

static void apply_release(const struct recorder *recorder, struct recording *recording,
			  const struct release_record *record)
{
	enum record_type type = record->head.type;

	if (type == RECORD_RELEASE || type == RECORD_RELEASE_PENDING)
		show_event(recorder, recording,
			   (struct heap_event){ .is_release = true, .address = record->address });
	if (type == RECORD_RELEASE)
		image_release(recording->image, record->address, record->head.time);
	else if (type == RECORD_RELEASE_PENDING)
		image_begin_release(recording->image, record->address);
	else if (type == RECORD_RELEASE_FINISHED)
		image_finish_release(recording->image, record->address, record->head.time);
	else
		image_cancel_release(recording->image, record->address);
}

static void apply_code(struct recorder *recorder, struct recording *recording,
		       const struct mapping_record *record, const char *path)
{
	size_t changes_before = recording->code.changes;

	code_map_remove(&recording->code, record->start, record->length, RANGE_ANY_AGE);
	if (record->flags & MAPPING_MOVED)
		code_map_copy(&recording->code, record->gone_start,
			      MIN(record->length, record->gone_length ?: record->length),
			      record->start, record->began);
	code_map_remove(&recording->code, record->gone_start, record->gone_length, record->began);
	/* BPF goes by the process's total of code, which another thread can mask by adding some. */
	if (recording->code.changes != changes_before && !(record->flags & MAPPING_NEW_GENERATION))
		__atomic_fetch_add(&recording->shared->generation, 1, __ATOMIC_SEQ_CST);
	if (record->flags & MAPPING_EXECUTABLE)
		code_map_add(&recording->code,
			     &(struct mapping){
				     .start = record->start,
				     .end = record->start + record->length,
				     .file_offset = record->file_offset,
				     .inode = record->inode,
				     .path = path ?: "",
			     },
			     record->head.time);
	if (recording->code.changes != changes_before)
		recording_review_modules(recording);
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

static void apply_regions(struct recorder *recorder, struct recording *recording,
			  const struct mapping_record *record, const char *path)
{
	struct regions *regions = &recording->image->regions;

	if (!record->length) {
		if (record->flags & MAPPING_SEGMENT)
			regions_detach(regions, record->gone_start, record->began);
		else
			regions_unmap(regions, record->gone_start, record->gone_length,
				      record->began);
		return;
	}

	uint32_t stack = stack_of(recorder, recording, VIEW_PAGES, &record->head, record->stack);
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

static void apply_mapping(struct recorder *recorder, struct recording *recording,
			  const struct mapping_record *record)
{
	if (record->flags & MAPPING_OURS) {
		regions_map_own(&recording->image->regions, record->start, record->length,
				record->head.time);
		return;
	}

	SCOPED char *path = payloads_path(&recorder->payloads, &record->head);

	if (record->inode && !path)
		path = xstrdup("(a file)");
	apply_code(recorder, recording, record, path);
	apply_regions(recorder, recording, record, path);
}

static void apply_size(struct recording *recording, const struct size_record *record)
{
	struct image *image = recording->image;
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
	if (size.rss_bytes && !recording->has_last_scan)
		recording_note_size(recording, &size, record->head.time);
	recording->leaving_time = record->head.time;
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

static void apply_event(struct recorder *recorder, struct recording *recording,
			const struct record_head *head)
{
	if (head->type <= RECORD_RELEASE_CANCELLED && recording->image->facts.probes_off)
		return;
	image_advance(recording->image, head->time);
	switch (head->type) {
	case RECORD_ALLOCATE:
		apply_allocation(recorder, recording, (const struct allocation_record *)head);
		break;
	case RECORD_RELEASE:
	case RECORD_RELEASE_PENDING:
	case RECORD_RELEASE_FINISHED:
	case RECORD_RELEASE_CANCELLED:
		apply_release(recorder, recording, (const struct release_record *)head);
		break;
	case RECORD_MAPPING:
		apply_mapping(recorder, recording, (const struct mapping_record *)head);
		break;
	case RECORD_SIZE:
		apply_size(recording, (const struct size_record *)head);
		break;
	case RECORD_TIME:
		apply_time(recorder, recording, (const struct record_with_stack *)head);
		break;
	case RECORD_ANCHOR_GONE:
		recording_lose_anchor(recording);
		break;
	case RECORD_EXIT:
		recording_end(recording, ending_of((const struct exit_record *)head), head->time);
		break;
	default:
		break;
	}
}

/* NULL for a record of a process that is no longer followed. */
static struct recording *recording_of(const struct recorder *recorder,
				      const struct record_head *head)
{
	struct recording *recording = recorder->slots[head->process];

	return recording && recording->image ? recording : NULL;
}

static void apply_record(struct recorder *recorder, const struct ring_record *record)
{
	const struct record_head *head = record->head;
	struct recording *recording = recording_of(recorder, head);

	if (head->type >= RECORD_NEW_PROCESS) {
		announcements_add(&recorder->announcements, head);
		eventfd_write(recorder->changed, 1);
		return;
	}
	if (!recording)
		return;
	if (head->type == RECORD_STACK_MEMORY || head->type == RECORD_PATH) {
		payloads_add(&recorder->payloads, (const struct payload_record *)head,
			     record->size - offsetof(struct payload_record, bytes));
		return;
	}
	while (head->image != (uint8_t)recording->image->facts.number)
		recording_exec(recording,
			       head->type == RECORD_EXEC ? ((const struct exec_record *)head)->name
							 : NULL,
			       head->time);
	apply_event(recorder, recording, head);
	if (recorder->payloads.latest)
		payloads_finish(&recorder->payloads, head);
}

/* A large table of blocks misses the cache at every event, so a batch's misses are overlapped. */
static void prefetch(const struct recorder *recorder, const struct record_head *head)
{
	const struct recording *recording = recording_of(recorder, head);

	if (recording && recording->image->blocks && head->type <= RECORD_RELEASE_PENDING)
		live_blocks_prefetch(recording->image->blocks,
				     ((const struct release_record *)head)->address);
}

void events_apply(struct recorder *recorder, const struct ring_record *records, size_t count)
{
	for (size_t i = 0; i < count; i++)
		prefetch(recorder, records[i].head);
	for (size_t i = 0; i < count; i++)
		apply_record(recorder, &records[i]);
}
