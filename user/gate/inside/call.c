/* The slow path of a gate: the calls that its quick paths could not let through. This runs in
 * the target, on its threads, with no library.
 *
 * Only a call whose result is wanted runs under a frame of the gate's. An allocator's functions
 * call each other, and each decides for itself whether it is sampled: allocbpf sees from a
 * block's stack that it is an inner call's, and drops it. But a tail call leaves nothing on the
 * stack, so there only the last function's decision counts. */
#include "bpf/abi/gate.h"
#include "bpf/abi/records.h"
#include "user/gate/inside/blocks.h"
#include "user/gate/inside/draw.h"

#include <unwind.h>

/* While nobody samples, a thread comes here this often to see whether that has changed. */
#define IDLE_COUNTDOWN 16384

/* A hook calls the allocator from less deep than this, and a signal handler from more. */
#define MAX_HOOK_DEPTH 1024

#define HOOKED 1 /* in hookable_frame */

/* Other fibers may make many calls while one is suspended in the allocator. */
#define MAX_SLOW_CALLS 65536

/* Some entries return the block's size as well. */
struct result {
	uint64_t first, second;
};

struct call {
	struct gate_state *state;
	struct slot *slot;
	const struct gated_entry *entry;
	struct gate_frame *frame;
	uint64_t session;
};

uint64_t gate_call(struct gate_frame *frame, const struct gated_entry *entry);
_Unwind_Reason_Code gate_personality(int version, _Unwind_Action actions);
struct result gate_invoke(struct gate_frame *frame, uint64_t function);
void gate_report(uint64_t type, uint64_t address, uint64_t size, const void *frame_pointer);

static uint64_t argument(const struct call *call, unsigned position, uint64_t otherwise)
{
	return position ? call->frame->arguments[position - 1] : otherwise;
}

/* A call that has outlasted its session must not tell the next of a block that was wiped. */
static void report(const struct call *call, uint64_t type, uint64_t address, uint64_t size)
{
	if (LOAD(call->state->session) == call->session)
		gate_report(type, address, size, &call->frame->saved_frame_pointer);
}

static struct slot *own_slot(struct gate_state *state)
{
	return &state->slots[(gate_thread_pointer() * SLOT_MULTIPLIER >> SLOT_SHIFT) % SLOT_COUNT];
}

static uint64_t draw(const struct call *call)
{
	uint64_t seed = hash_add(call->session, __sync_fetch_and_add(&call->state->draws, 1));

	return draw_exponential(random_next(&seed), LOAD(call->state->mean));
}

/* Whether the slot's next call must take the slow path too. Counts this call against the limit. */
static bool stays_slow(struct slot *slot)
{
	uint64_t left = LOAD(slot->slow_calls_left);

	if (!left || !LOAD(slot->open_frames)) {
		STORE(slot->open_frames, 0);
		return false;
	}
	STORE(slot->slow_calls_left, left - 1);
	return true;
}

static bool is_sampled(const struct call *call, uint64_t size)
{
	struct slot *slot = call->slot;
	uint64_t countdown = LOAD(slot->session) == call->session
				     ? LOAD(slot->countdown) ?: LOAD(slot->set_aside)
				     : draw(call);
	bool sampled = __builtin_sub_overflow(countdown, size + SAMPLE_PADDING, &countdown);
	bool is_slow = stays_slow(slot);

	if (sampled)
		countdown = draw(call);
	STORE(slot->set_aside, is_slow ? countdown : 0);
	STORE(slot->countdown, is_slow ? 0 : countdown);
	STORE(slot->session, call->session);
	return sampled;
}

static void begin_frame(struct gate_state *state, struct slot *slot)
{
	__sync_fetch_and_add(&state->persistent.frames, 1);
	STORE(slot->open_frames, LOAD(slot->open_frames) + 1);
	STORE(slot->slow_calls_left, MAX_SLOW_CALLS);
	STORE(slot->set_aside, LOAD(slot->countdown) ?: LOAD(slot->set_aside));
	STORE(slot->countdown, 0);
}

/* The next call puts the countdown back. */
static void end_frame(struct gate_state *state, struct slot *slot)
{
	uint64_t open_frames = LOAD(slot->open_frames);

	STORE(slot->open_frames, open_frames - !!open_frames);
	__sync_fetch_and_sub(&state->persistent.frames, 1);
}

/* The unwinder calls this as an exception or a cancellation leaves the gate's outermost frame. */
_Unwind_Reason_Code gate_personality(int version, _Unwind_Action actions)
{
	if (actions & _UA_CLEANUP_PHASE)
		end_frame(own_state(), own_slot(own_state()));
	return _URC_CONTINUE_UNWIND;
}

static uint64_t run_allocator(const struct call *call)
{
	begin_frame(call->state, call->slot);

	struct result result = gate_invoke(call->frame, call->entry->original);

	end_frame(call->state, call->slot);
	call->frame->arguments[SECOND_RESULT] = result.second;
	return call->frame->result = result.first;
}

/* A hook that glibc jumps to is to the stack what a tail call is: if it calls the allocator, that
 * call has had the block's chance. */
static uint64_t run_hookable_allocator(const struct call *call)
{
	struct slot *slot = call->slot;
	uint64_t frame = (uint64_t)call->frame, earlier = LOAD(slot->hookable_frame);

	STORE(slot->hookable_frame, frame);

	uint64_t result = run_allocator(call);

	if (LOAD(slot->hookable_frame) == (frame | HOOKED))
		call->frame->is_sampled = false;
	STORE(slot->hookable_frame, earlier);
	return result;
}

static void note_call_from_hook(const struct call *call)
{
	uint64_t frame = LOAD(call->slot->hookable_frame);

	if (frame - (uint64_t)call->frame < MAX_HOOK_DEPTH)
		STORE(call->slot->hookable_frame, frame | HOOKED);
}

static uint64_t string_size(const volatile char *text)
{
	uint64_t size = 1;

	while (*text++)
		size++;
	return size;
}

/* The block that a call has yielded; 0 if it failed. */
static uint64_t block_of(const struct call *call, uint64_t result, uint64_t pointer, uint64_t size)
{
	if (call->entry->role == ENTRY_ALLOCATE_INTO)
		return (int)result || !pointer ? 0 : *(const uint64_t *)pointer;
	if (call->entry->role == ENTRY_RESIZE)
		return result >= size ? pointer : 0;
	return result;
}

/* A size of 0 asks for a release. Its factors are looked at, as their product may overflow. */
static bool failure_keeps_block(const struct call *call)
{
	return call->entry->role != ENTRY_REPLACE && argument(call, call->entry->size, 0) &&
	       argument(call, call->entry->count, 1);
}

/* Returns false, and has done nothing, if the call is of no interest after all. */
static bool allocate(const struct call *call, uint64_t size)
{
	const struct gated_entry *entry = call->entry;
	uint64_t pointer = argument(call, entry->pointer, 0);
	bool may_keep = failure_keeps_block(call);
	bool replaces = (reallocates(entry->role) || entry->role == ENTRY_RESIZE) &&
			(blocks_begin_replacing(call->state, pointer) ||
			 (pointer && is_large_realloc(size, LOAD(call->state->mean))));

	if (replaces)
		report(call, RECORD_RELEASE_PENDING, pointer, 0);
	else if (!call->frame->is_sampled && entry->role != ENTRY_DUPLICATE)
		return false;

	uint64_t result = entry->jumps_to_hook ? run_hookable_allocator(call) : run_allocator(call);
	uint64_t block = block_of(call, result, pointer, size);

	if (entry->role == ENTRY_DUPLICATE && block) {
		size = string_size((const char *)block);
		call->frame->is_sampled = is_sampled(call, size);
	}
	if (replaces) {
		bool stays = !block && may_keep;

		blocks_end_replacing(call->state, pointer, stays);
		report(call, stays ? RECORD_RELEASE_CANCELLED : RECORD_RELEASE_FINISHED, pointer,
		       0);
	}
	if (call->frame->is_sampled && block)
		report(call, blocks_add(call->state, block) ? RECORD_ALLOCATE : GATE_DROPPED, block,
		       size);
	return true;
}

static void release(const struct call *call)
{
	uint64_t block = argument(call, call->entry->pointer, 0);

	if (blocks_remove(call->state, block))
		report(call, RECORD_RELEASE, block, 0);
}

/* An exception would end the process at a frame that its unwinder does not know. */
static bool may_run_under_frame(const struct gated_entry *entry)
{
	const struct listed_gate *own = entry->throws ? gate_at(gate_facts.start) : NULL;

	return !entry->throws || (own && LOAD(own->is_known));
}

/* Returns where the call is to go on; or 0 if it has been made, and FRAME has its result. */
uint64_t gate_call(struct gate_frame *frame, const struct gated_entry *entry)
{
	struct gate_state *state = own_state();
	const struct call call = { state, own_slot(state), entry, frame, LOAD(state->session) };

	if (!call.session) {
		STORE(call.slot->countdown, IDLE_COUNTDOWN);
		return entry->original;
	}
	if (entry->role == ENTRY_RELEASE) {
		release(&call);
		return entry->original;
	}

	/* If this overflows, the call fails. */
	uint64_t size = argument(&call, entry->size, 0) * argument(&call, entry->count, 1);

	frame->is_sampled = entry->role != ENTRY_DUPLICATE && is_sampled(&call, size);
	if (gate_at(frame->return_address)) {
		frame->outer->is_sampled = frame->is_sampled;
		return entry->original;
	}
	note_call_from_hook(&call);
	if (may_run_under_frame(entry))
		return allocate(&call, size) ? 0 : entry->original;
	if (frame->is_sampled)
		report(&call, GATE_DROPPED, 0, 0);
	return entry->original;
}
