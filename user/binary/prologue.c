#include "user/binary/prologue.h"

#include "user/base/hash_table.h"
#include "user/base/memory.h"

#define MAX_INSTRUCTIONS 4096
#define REALIGNED_FP (1 << 20)

/* A larger frame is a misreading, and adding to it could overflow. */
#define MAX_FRAME_BYTES (1 << 30)

static int32_t less(int32_t distance, int32_t offset)
{
	int64_t rest = (int64_t)distance - offset;

	return distance && rest > 0 && rest < MAX_FRAME_BYTES ? (int32_t)rest : 0;
}

struct frame_layout frame_layout_after(struct frame_layout layout, const struct instruction *step)
{
	if (step->sp_effect == SP_MOVED)
		layout.from_sp = less(layout.from_sp, step->sp_offset);
	else if (step->sp_effect == SP_FROM_FP)
		layout.from_sp = less(layout.from_fp, step->sp_offset);
	else if (step->sp_effect == SP_UNKNOWN)
		layout.from_sp = 0;

	int32_t slot = -less(layout.from_sp, step->fp_slot);

	if (step->saves_fp && !layout.saved_fp)
		layout.saved_fp = slot;
	if (step->saves_fp || step->writes & REGISTER_BIT(REGISTER_FP))
		layout.has_lost_fp |= !layout.saved_fp;
	if (step->restores_fp && layout.saved_fp == slot)
		layout.saved_fp = 0;
	if (step->writes & REGISTER_BIT(REGISTER_FP))
		layout.from_fp = step->copy_from == REGISTER_SP ? layout.from_sp : 0;
	return layout;
}

union rule frame_layout_rule(struct frame_layout layout)
{
	union rule rule = {
		.cfa_offset = layout.from_fp ?: layout.from_sp,
		.fp_offset = (int16_t)layout.saved_fp,
		.kind = layout.from_fp ? RULE_FROM_FP : RULE_FROM_SP,
	};

	return rule.cfa_offset && rule.fp_offset == layout.saved_fp ? rule
								    : (union rule){ .word = 0 };
}

/* What is known before an instruction.
 *
 * Where gcc aligns the stack beyond 16 bytes, it first copies the CFA to a register, and pushes
 * that once it has a frame pointer. The distance to the CFA is then not fixed, so the layout goes
 * on as if the frame pointer were REALIGNED_FP from it. */
struct state {
	struct frame_layout layout;
	int32_t saved_cfa; /* the distance from where the CFA was pushed; 0 if it is not known */
	uint8_t cfa_holder;
	bool is_realigned;
};

struct node {
	struct state state;
	bool is_pending;
};

struct search {
	const struct code_bytes *code;
	HASH_MAP(struct node) nodes; /* by address, for the instructions found so far */
	uint32_t *pending;
	size_t pending_count;
	bool gave_up;
};

static void follow_realignment(struct state *state, const struct instruction *at)
{
	const uint32_t sp = REGISTER_BIT(REGISTER_SP);
	struct frame_layout *layout = &state->layout;

	if (state->is_realigned && at->pushes && at->pushes == state->cfa_holder)
		state->saved_cfa = layout->from_sp;
	if (at->writes & register_set(state->cfa_holder))
		state->cfa_holder = NO_REGISTER;
	if (!state->is_realigned && layout->from_sp && !layout->saved_fp && !layout->has_lost_fp &&
	    at->only_computes && at->reads == sp && !at->copy_to &&
	    at->writes & REALIGNING_REGISTERS)
		state->cfa_holder = any_register(at->writes);
	if (state->cfa_holder && !layout->from_sp && at->copy_to == REGISTER_FP &&
	    at->copy_from == REGISTER_SP) {
		state->is_realigned = true;
		layout->from_sp = layout->from_fp = REALIGNED_FP;
	}
}

static bool meet(int32_t *known, int32_t other)
{
	bool changes = *known && *known != other;

	*known = changes ? 0 : *known;
	return changes;
}

/* Where paths disagree, as around a loop that moves the stack pointer, the value is not known. */
static bool merge(struct state *known, const struct state *other)
{
	struct frame_layout *layout = &known->layout;
	bool changes = !layout->has_lost_fp &&
		       (other->layout.has_lost_fp || layout->saved_fp != other->layout.saved_fp);

	layout->has_lost_fp |= changes;
	changes |= meet(&layout->from_sp, other->layout.from_sp);
	changes |= meet(&layout->from_fp, other->layout.from_fp);
	changes |= meet(&known->saved_cfa, other->saved_cfa);
	return changes;
}

/* Nothing changes what is known at the start, which is the first of the nodes. */
static void go_to(struct search *search, const struct state *state, uint64_t address)
{
	struct node *node = MAP_FIND(&search->nodes, address);

	if (!node && search->nodes.table.count == MAX_INSTRUCTIONS) {
		search->gave_up = true;
		return;
	}
	if (!node)
		node = MAP_PUT(&search->nodes, address, (struct node){ .state = *state });
	else if (node == search->nodes.values || !merge(&node->state, state) || node->is_pending)
		return;
	node->is_pending = true;
	search->pending[search->pending_count++] = node - search->nodes.values;
}

/* A call that never returns leads on to code with another frame, where paths then disagree. */
static void explore(struct search *search, uint64_t start)
{
	search->pending = NEW_ARRAY(uint32_t, MAX_INSTRUCTIONS);
	go_to(search, &(struct state){ .layout = LAYOUT_AT_ENTRY }, start);
	while (search->pending_count) {
		uint32_t index = search->pending[--search->pending_count];
		struct state state = search->nodes.values[index].state;
		struct instruction at;

		search->nodes.values[index].is_pending = false;
		if (!code_bytes_decode(search->code, search->nodes.table.keys[index], &at)) {
			search->gave_up = true;
			continue;
		}
		state.layout = frame_layout_after(state.layout, &at);
		follow_realignment(&state, &at);
		search->gave_up |= at.flow == FLOW_UNKNOWN || at.flow == FLOW_JUMP_THROUGH;
		if (at.flow == FLOW_BRANCH || at.flow == FLOW_JUMP)
			go_to(search, &state, at.target);
		if (at.flow == FLOW_ON || at.flow == FLOW_BRANCH || at.flow == FLOW_CALL)
			go_to(search, &state, at.address + at.length);
	}
	free(search->pending);
}

static bool make_rule(const struct state *state, union rule *rule)
{
	if (state->is_realigned) {
		*rule = (union rule){ .cfa_offset = REALIGNED_FP - state->saved_cfa,
				      .fp_offset = 0,
				      .kind = RULE_REALIGNED };
		return state->layout.from_fp == REALIGNED_FP && state->saved_cfa;
	}
	if (state->layout.has_lost_fp || !frame_layout_rule(state->layout).word)
		return false;
	*rule = frame_layout_rule(state->layout);
	return true;
}

/* The node of the instruction that ADDRESS is in; or NULL. */
static const struct node *node_around(struct search *search, uint64_t address)
{
	struct instruction at;

	for (size_t back = 0; back < LONGEST_INSTRUCTION; back++) {
		const struct node *node = MAP_FIND(&search->nodes, address - back);

		if (node && code_bytes_decode(search->code, address - back, &at) &&
		    at.length > back)
			return node;
		if (node)
			break;
	}
	return NULL;
}

enum prologue prologue_find(const struct code_bytes *code, uint64_t start, uint64_t address,
			    union rule *rule)
{
	struct search search = { .code = code };

	explore(&search, start);

	const struct node *node = node_around(&search, address);
	enum prologue found = search.gave_up ? PROLOGUE_UNKNOWN : PROLOGUE_UNREACHED;

	if (node)
		found = make_rule(&node->state, rule) ? PROLOGUE_FOUND : PROLOGUE_LOST;
	hash_table_clear(&search.nodes.table);
	return found;
}

uint64_t prologue_find_call(const struct code_bytes *code, uint64_t start, uint64_t address)
{
	const uint64_t short_function_bytes = 256;
	struct search search = { .code = code };
	struct instruction at;
	uint64_t found = 0;

	explore(&search, start);
	for (size_t i = 0; i < search.nodes.table.count; i++)
		if (code_bytes_decode(code, search.nodes.table.keys[i], &at) &&
		    at.flow == FLOW_CALL && address - at.target < short_function_bytes &&
		    prologue_find(code, at.target, address, &(union rule){ 0 }) == PROLOGUE_LOST)
			found = found ? start : at.address + at.length - 1;
	hash_table_clear(&search.nodes.table);
	return found;
}
