/* Walking copies of this process's stack with the step that BPF runs. */
#include "unit.h"

#include "user/allocators/detect.h"
#include "user/unwind/unwinder.h"

#include <execinfo.h>

/* search.h has a struct entry of its own. */
void *lfind(const void *key, const void *array, size_t *count, size_t size,
	    comparison_fn_t compare);

#define RULE_BUCKETS 1024

extern char *__libc_stack_end;

struct saved_stack {
	struct record_with_stack record;
	struct payloads payloads;
	void *expected[MAX_FRAMES];
	int depth;
};

__attribute__((no_sanitize("address"))) static void copy_stack(struct saved_stack *saved)
{
	struct payload_record chunk = { .head.type = RECORD_STACK_MEMORY };
	uint64_t top = (uintptr_t)__libc_stack_end;

	for (chunk.address = saved->record.registers.sp; chunk.address < top;
	     chunk.address += STACK_CHUNK_BYTES) {
		size_t length = MIN(top - chunk.address, STACK_CHUNK_BYTES);

		for (size_t i = 0; i < length; i++)
			chunk.bytes[i] = ((volatile uint8_t *)(uintptr_t)chunk.address)[i];
		payloads_add(&saved->payloads, &chunk, length);
	}
}

/* As a probe on its return would see things. */
__attribute__((noinline)) static void save_stack(struct saved_stack *saved)
{
	uint64_t *frame = __builtin_frame_address(0);

	*saved = (struct saved_stack){ .payloads.budget.limit = SIZE_MAX };
	saved->record.end = WALK_NO_RULE;
	saved->record.generation = 1;
	saved->record.registers =
		(struct walk_registers){ frame[1] - 1, (uintptr_t)(frame + 2), frame[0] };
	saved->depth = backtrace(saved->expected, MAX_FRAMES);
	copy_stack(saved);
}

static struct saved_stack *to_save;

static int compare_and_save(const void *left, const void *right)
{
	save_stack(to_save);
	return *(const int *)left - *(const int *)right;
}

static void with_saved_stack(void (*check)(struct saved_stack *, struct unwinder *,
					   struct code_map *))
{
	SCOPED struct saved_stack *saved = to_save = NEW(struct saved_stack);
	SCOPED struct cache_bucket *rules = NEW_ARRAY(struct cache_bucket, RULE_BUCKETS);
	struct unwinder *unwinder = unwinder_create((struct cache){ rules, RULE_BUCKETS - 1 },
						    (struct budget){ .limit = MIB });
	struct process self = process_self();
	const struct allocator_choice none = { .object = "none" };
	const uint32_t image = 0;
	struct code_map code = {
		.ranges.budget = &(struct budget){ .limit = SIZE_MAX },
		.modules = modules_create(100, &none),
		.process = &self,
		.latest_image = &image,
	};
	int key = 1;

	assert_non_null(lfind(&key, &key, &(size_t){ 1 }, sizeof(key), compare_and_save));
	code_map_read(&code, 0);
	check(saved, unwinder, &code);
	payloads_clear(&saved->payloads);
	unwinder_destroy(unwinder);
	code_map_deinit(&code);
	modules_destroy(code.modules);
	process_close(&self);
}

static void replay(struct saved_stack *saved, struct unwinder *unwinder, struct code_map *code,
		   struct trace *trace)
{
	unwinder_trace(unwinder, &(struct runtimes){ .code = code }, &saved->record, NULL, 0,
		       &saved->payloads, trace);
}

static void check_against_libgcc(struct saved_stack *saved, struct unwinder *unwinder,
				 struct code_map *code)
{
	union trace_buffer buffer;
	uint64_t frames[MAX_FRAMES];
	struct code place;

	replay(saved, unwinder, code, &buffer.trace);
	trace_unpack(&buffer.trace, frames);
	assert_int_equal(buffer.trace.end, WALK_ROOT);
	assert_in_range(buffer.trace.depth, 6, saved->depth);
	for (int i = 1; i <= buffer.trace.depth; i++) {
		assert_true(code_map_find(code, (uintptr_t)saved->expected[saved->depth - i] - 1,
					  &place));
		assert_int_equal(frames[buffer.trace.depth - i],
				 frame_in_module(place.module->index, place.address));
	}
}

static void a_copy_walks_as_libgcc_walks_the_stack(void **state)
{
	with_saved_stack(check_against_libgcc);
}

static void check_damaged(struct saved_stack *saved, struct unwinder *unwinder,
			  struct code_map *code)
{
	uint64_t random = 1, cut = 0;
	union trace_buffer buffer;

	for (int round = 0; round < 3000; round++) {
		for (struct payload *chunk = saved->payloads.latest; chunk; chunk = chunk->next)
			chunk->bytes[random_below(&random, chunk->length)] ^= 1 << round % 8;
		replay(saved, unwinder, code, &buffer.trace);
		assert_in_range(buffer.trace.depth, 1, MAX_FRAMES);
		cut += trace_cut_reason(&buffer.trace) != NULL;
	}
	assert_true(cut > 1000);
}

static void a_damaged_copy_is_cut_and_marked(void **state)
{
	with_saved_stack(check_damaged);
}

RUN_TESTS(TEST(a_copy_walks_as_libgcc_walks_the_stack), TEST(a_damaged_copy_is_cut_and_marked))
