#include "user/unwind/unwinder.h"

#include "user/base/hash.h"
#include "user/binary/cfi.h"

#include <string.h>

/* libdw keeps what it has parsed, so files are closed again to bound that. */
#define OPEN_FILES 32
#define LOOKUPS_PER_OPENING 8192

/* How far from a system call an allocator's entry may be. */
#define MAX_ALLOCATOR_DEPTH 24

struct unwinder {
	struct cache rules;
	struct {
		const struct module *module;
		struct cfi *cfi;
	} files[OPEN_FILES];
	size_t next_file, lookups;
};

struct walk_memory {
	const struct attachments *attachments;
	const struct record_head *head;
};

static bool walk_read(struct walk_memory *memory, __u64 address, __u64 *word)
{
	const struct attachment *piece = memory->attachments->latest;

	for (; (piece = attachment_find(piece, memory->head, RECORD_STACK_MEMORY));
	     piece = piece->next) {
		uint64_t into = address - piece->address;

		if (into < piece->length && piece->length - into >= sizeof(*word)) {
			memcpy(word, piece->bytes + into, sizeof(*word));
			return true;
		}
	}
	return false;
}

#include "bpf/walk/native.h"

struct unwinder *unwinder_create(struct cache rules)
{
	struct unwinder *unwinder = NEW(struct unwinder);

	unwinder->rules = rules;
	return unwinder;
}

static void close_files(struct unwinder *unwinder)
{
	for (size_t i = 0; i < OPEN_FILES; i++)
		cfi_close(unwinder->files[i].cfi);
	memset(unwinder->files, 0, sizeof(unwinder->files));
}

void unwinder_destroy(struct unwinder *unwinder)
{
	if (unwinder)
		close_files(unwinder);
	free(unwinder);
}

static struct cfi *cfi_of(struct unwinder *unwinder, const struct module *module)
{
	size_t i;

	if (++unwinder->lookups % LOOKUPS_PER_OPENING == 0)
		close_files(unwinder);
	for (i = 0; i < OPEN_FILES; i++)
		if (unwinder->files[i].module == module)
			return unwinder->files[i].cfi;
	i = unwinder->next_file++ % OPEN_FILES;
	cfi_close(unwinder->files[i].cfi);
	unwinder->files[i].module = module;
	return unwinder->files[i].cfi = cfi_open(module->fd);
}

/* RULE_NONE if it cannot be told yet whether there is code at PC. */
static union rule rule_at(struct unwinder *unwinder, struct code_map *map, uint64_t generation,
			  uint64_t pc)
{
	uint64_t key = rule_key(generation, pc);
	union rule rule = { .word = cache_get(&unwinder->rules, key) };
	struct code code;

	if (rule.word || (!code_map_find(map, pc, &code) && !code_map_try_reading(map)))
		return rule;
	if (!code_map_find(map, pc, &code))
		rule.kind = RULE_UNFOLLOWED;
	else if (code.module && code.module->fd >= 0)
		rule = cfi_rule(cfi_of(unwinder, code.module), code.address);
	else
		rule = FRAME_POINTER_RULE;
	cache_put(&unwinder->rules, key, rule.word);
	return rule;
}

static enum walk_end finish_walk(struct unwinder *unwinder, struct code_map *map,
				 const struct record_with_stack *record,
				 const struct attachments *attachments, struct trace *trace)
{
	struct walk_memory memory = { attachments, &record->head };
	struct walk_registers at = record->registers;
	enum walk_end end = WALK_GOES_ON;

	while (end == WALK_GOES_ON) {
		if (trace->depth == MAX_FRAMES)
			return WALK_TOO_DEEP;
		/* A rule for the trampoline would keep BPF from ever undoing it. */
		if (!undo_diversion(&record->diversions, &at) &&
		    at.pc + 1 == record->diversions.trampoline)
			return WALK_DEAD_END;

		union rule rule = rule_at(unwinder, map, record->generation, at.pc);

		if (!rule.word)
			return WALK_NO_RULE;
		trace->frames[trace->depth++] = at.pc;
		end = native_step(&memory, &at, rule);
	}
	if (end == WALK_UNREADABLE &&
	    !attachment_find(attachments->latest, &record->head, RECORD_STACK_MEMORY))
		return WALK_NO_RULE; /* the ring had no room for the copy */
	return end;
}

static bool is_in_root_function(const struct code *code)
{
	const struct landmarks *landmarks = code->module ? module_landmarks(code->module) : NULL;

	for (size_t i = 0; landmarks && i < landmarks->root_count; i++)
		if (span_holds(landmarks->roots[i], code->address))
			return true;
	return false;
}

/* A walk that went wrong only above main is whole. The kernel's walk skips the caller of a
 * function that keeps no frame pointer, so it is whole only if it met none. */
static void look_for_root(struct unwinder *unwinder, struct code_map *map,
			  const struct record_with_stack *record, const struct code *codes,
			  struct trace *trace)
{
	bool by_kernel = record->end == WALK_FRAME_POINTERS, skipped = false;

	for (uint16_t i = 0; i < trace->depth; i++) {
		union rule rule =
			by_kernel ? rule_at(unwinder, map, record->generation, trace->frames[i])
				  : FRAME_POINTER_RULE;

		if (rule.kind == RULE_ROOT || is_in_root_function(&codes[i])) {
			trace->depth = i + 1;
			trace->end = skipped ? WALK_FRAME_POINTERS : WALK_ROOT;
			return;
		}
		skipped |= rule.word != FRAME_POINTER_RULE.word;
	}
	if (by_kernel && !skipped && trace->depth == MAX_KERNEL_FRAMES)
		trace->end = WALK_TOO_DEEP;
}

static enum requester requester_of(const struct code *codes, size_t depth)
{
	for (size_t i = 0, run = 0; i < MIN(depth, MAX_ALLOCATOR_DEPTH) && codes[i].module; i++) {
		const struct landmarks *landmarks = module_landmarks(codes[i].module);

		run = i && codes[i].module == codes[i - 1].module ? run + 1 : 1;
		if (landmarks->is_dynamic_linker && !i)
			return REQUESTER_LINKER;
		if (allocator_holds(&landmarks->allocator, codes[i].address, run))
			return REQUESTER_ALLOCATOR;
	}
	return REQUESTER_PROGRAM;
}

static void make_frames_last(const struct code *codes, struct trace *trace)
{
	trace->id = hash_add_text(trace->end, trace->thread);
	for (uint16_t i = 0; i < trace->depth; i++) {
		const struct module *module = codes[i].module;

		if (module && !(codes[i].address >> FRAME_OFFSET_BITS))
			trace->frames[i] = frame_in_module(module->index, codes[i].address);
		trace->id = hash_add(trace->id, (module ? module->identity : 0) + codes[i].address);
	}
}

bool unwinder_trace(struct unwinder *unwinder, struct code_map *map,
		    const struct record_with_stack *record, const __u64 *frames, size_t depth,
		    const struct attachments *attachments, struct trace *trace)
{
	bool by_kernel = record->end == WALK_FRAME_POINTERS, lasting = record->end != WALK_NO_RULE;
	struct code codes[MAX_FRAMES];

	*trace = (struct trace){ .depth = depth, .end = record->end };
	trace_set_thread(trace, (const char *)record->thread_name);
	for (size_t i = 0; i < depth; i++)
		trace->frames[i] = frames[i] - by_kernel; /* the kernel gives return addresses */
	if (record->end == WALK_NO_RULE)
		trace->end = finish_walk(unwinder, map, record, attachments, trace);
	for (uint16_t i = 0; i < trace->depth; i++) {
		if (by_kernel)
			lasting &=
				rule_at(unwinder, map, record->generation, trace->frames[i]).word !=
				0;
		if (!code_map_find(map, trace->frames[i], &codes[i])) {
			trace->depth = i;
			trace->end = by_kernel ? WALK_FRAME_POINTERS : WALK_DEAD_END;
		}
	}
	if (trace->end != WALK_ROOT)
		look_for_root(unwinder, map, record, codes, trace);
	if (record->head.type == RECORD_MAPPING)
		trace->requester = requester_of(codes, trace->depth);
	make_frames_last(codes, trace);
	return lasting && record->hash;
}
