/* The calls that a gate's quick paths could not wave through. This runs in the target, on its
 * threads, with no library. */
#include "bpf/abi/gate.h"
#include "bpf/abi/records.h"
#include "user/gate/inside/blocks.h"
#include "user/gate/inside/draw.h"

/* While nobody samples, a thread comes here this often to see whether that has changed. */
#define IDLE_COUNTDOWN 16384

/* An allocator that calls itself does so from less deep than this, and a signal handler from more.
 */
#define MAX_INNER_DEPTH 1024

#define HOOKED 1 /* in hookable_frame */

/* As enter.S lays it out on the stack. */
struct frame {
	uint64_t arguments[6];
	uint64_t saved_frame_pointer, return_address;
};

struct outcome {
	uint64_t result;
	uint64_t go_on_at; /* if not 0, the call has not been made, and this is to take it over */
};

struct call {
	struct gate_state *state;
	struct slot *slot;
	const struct gated_entry *entry;
	const struct frame *frame;
	uint64_t session;
};

struct outcome gate_call(const struct frame *frame, const struct gated_entry *entry);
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
	uint64_t thread;

	__asm__("mov %%fs:0, %0" : "=r"(thread));
	return &state->slots[(thread * SLOT_MULTIPLIER >> SLOT_SHIFT) % SLOT_COUNT];
}

static uint64_t draw(const struct call *call)
{
	uint64_t seed = hash_add(call->session, __sync_fetch_and_add(&call->state->draws, 1));

	return draw_exponential(random_next(&seed), LOAD(call->state->mean));
}

static bool is_sampled(const struct call *call, uint64_t size)
{
	struct slot *slot = call->slot;
	uint64_t countdown =
		LOAD(slot->session) == call->session ? LOAD(slot->countdown) : draw(call);
	bool sampled = __builtin_sub_overflow(countdown, size + SAMPLE_PADDING, &countdown);

	STORE(slot->countdown, sampled ? draw(call) : countdown);
	STORE(slot->session, call->session);
	return sampled;
}

static bool is_under(const struct call *call, uint64_t frame)
{
	return frame - (uint64_t)call->frame < MAX_INNER_DEPTH;
}

/* A longjmp leaves the frame in the slot, so the caller must also be an allocator; or a gate, as it
 * is for a tail call. A hook can be anywhere. */
static bool is_inner(const struct call *call)
{
	uint64_t outer = LOAD(call->slot->outer_places), caller = call->frame->return_address;

	return is_under(call, LOAD(call->slot->outer_frame)) &&
	       (is_near_entry(caller, outer) || is_near_entry(caller, outer >> 32) ||
		is_near_entry(caller, call->entry->places) || call->entry->has_hooks);
}

static uint64_t call_allocator(const struct call *call)
{
	typedef uint64_t function(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
	function *allocator = (function *)(call->entry->stand_in ?: call->entry->original);
	const uint64_t *in = call->frame->arguments;

	return allocator(in[0], in[1], in[2], in[3], in[4], in[5]);
}

static uint64_t run_allocator(const struct call *call)
{
	STORE(call->slot->outer_frame, (uint64_t)call->frame);
	STORE(call->slot->outer_places, call->entry->places);

	uint64_t result = call_allocator(call);

	STORE(call->slot->outer_frame, 0);
	return result;
}

static uint64_t string_size(const volatile char *text)
{
	uint64_t size = 1;

	while (*text++)
		size++;
	return size;
}

/* The block that a call has yielded; 0 if it failed. */
static uint64_t block_of(const struct call *call, uint64_t result, uint64_t size)
{
	uint64_t pointer = argument(call, call->entry->pointer, 0);

	if (call->entry->role == ENTRY_ALLOCATE_INTO)
		return (int)result || !pointer ? 0 : *(const uint64_t *)pointer;
	if (call->entry->role == ENTRY_RESIZE)
		return result >= size ? pointer : 0;
	return result;
}

static bool keep(const struct call *call, uint64_t block)
{
	if (blocks_add(call->state, block))
		return true;
	report(call, GATE_DROPPED, 0, 0);
	return false;
}

/* A size of 0 asks for a release. Its factors are looked at, as their product may overflow. */
static bool failure_keeps_block(const struct call *call)
{
	return call->entry->role != ENTRY_REPLACE && argument(call, call->entry->size, 0) &&
	       argument(call, call->entry->count, 1);
}

static uint64_t allocate(const struct call *call, uint64_t size, bool sampled)
{
	enum entry_role role = call->entry->role;
	uint64_t old = argument(call, call->entry->pointer, 0);
	bool replaces =
		(reallocates(role) || role == ENTRY_RESIZE) && blocks_remove(call->state, old);

	if (replaces)
		report(call, RECORD_RELEASE_PENDING, old, 0);

	uint64_t result = run_allocator(call), block = block_of(call, result, size);

	if (role == ENTRY_DUPLICATE && block) {
		size = string_size((const char *)block);
		sampled = is_sampled(call, size);
	}
	if (replaces && !block && failure_keeps_block(call)) {
		keep(call, old);
		report(call, RECORD_RELEASE_CANCELLED, old, 0);
	} else if (replaces) {
		report(call, RECORD_RELEASE_FINISHED, old, 0);
	}
	if (sampled && block && keep(call, block))
		report(call, RECORD_ALLOCATE, block, size);
	return result;
}

/* The call that a hook makes has its own chance, as the quick path sets no frame. So a sampled call
 * has the next one come here, and is left out if that is from under it. */
static uint64_t allocate_unless_hooked(const struct call *call, uint64_t size)
{
	struct slot *slot = call->slot;
	uint64_t frame = (uint64_t)call->frame, earlier = LOAD(slot->hookable_frame);

	STORE(slot->hookable_frame, frame);
	STORE(slot->session, 0);
	STORE(slot->countdown, 0);

	uint64_t block = call_allocator(call);
	bool is_hooked = LOAD(slot->hookable_frame) == (frame | HOOKED);

	STORE(slot->hookable_frame, earlier);
	if (block && !is_hooked && keep(call, block))
		report(call, RECORD_ALLOCATE, block, size);
	return block;
}

static void release(const struct call *call)
{
	uint64_t block = argument(call, call->entry->pointer, 0);

	if (call->entry->untraceable)
		report(call, GATE_DROPPED, 0, 0);
	else if (blocks_remove(call->state, block))
		report(call, RECORD_RELEASE, block, 0);
}

struct outcome gate_call(const struct frame *frame, const struct gated_entry *entry)
{
	struct gate_state *state = (struct gate_state *)entry->state;
	const struct call call = { state, own_slot(state), entry, frame, LOAD(state->session) };
	const struct outcome pass = { .go_on_at = entry->original };

	if (!call.session) {
		STORE(call.slot->countdown, IDLE_COUNTDOWN);
		return pass;
	}
	if (entry->role == ENTRY_RELEASE) {
		release(&call);
		return pass;
	}

	/* If this overflows, the call fails. */
	uint64_t size = argument(&call, entry->size, 0) * argument(&call, entry->count, 1);
	bool sampled = entry->role != ENTRY_DUPLICATE && is_sampled(&call, size);
	uint64_t hookable_frame = LOAD(call.slot->hookable_frame);

	if (is_under(&call, hookable_frame))
		STORE(call.slot->hookable_frame, hookable_frame | HOOKED);
	/* The outer call has had this block's one chance. */
	if (is_inner(&call))
		return pass;
	if (entry->is_direct && entry->has_hooks)
		return sampled ? (struct outcome){ .result = allocate_unless_hooked(&call, size) }
			       : pass;

	uint64_t result = allocate(&call, size, sampled);

	/* The real function throws with no frame of the gate's in the way. */
	return entry->stand_in && !result ? pass : (struct outcome){ .result = result };
}
