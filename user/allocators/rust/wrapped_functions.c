#include "user/allocators/rust/wrapped_functions.h"

#include "user/binary/function_bounds.h"

#include <string.h>

/* An entry with more than this is no thin layer. */
#define MAX_STEPS 1024
#define MAX_BRANCHES 64

#define MAX_READING_STEPS 256

/* An argument on its way through the entry. */
struct argument {
	uint32_t holders;
	uint32_t position; /* of the argument register that got it last, as that one is meant */
};

/* What holds on one path, just before the instruction at `address`. There is no padding, so that
 * two can be compared as bytes. */
struct path {
	uint64_t address;
	uint64_t callee; /* the last that may have done the work; 0 if none, or a known entry */
	struct argument size, pointer;
	uint32_t result, zero;	      /* the registers that hold that callee's result, and 0 */
	uint16_t size_at, pointer_at; /* its arguments */
	uint32_t is_handed_over;
};

struct walk {
	const struct linkage *linkage;
	const struct defined_entries *known;
	struct wrapped_function entry;
	struct wrapped_functions *wrapped;
	struct path paths[MAX_BRANCHES]; /* where each has begun */
	size_t path_count;
	unsigned steps;
};

static uint32_t argument_set(unsigned position)
{
	return register_set(argument_register(position));
}

static void follow(struct argument *argument, const struct instruction *at)
{
	argument->holders = registers_across(at, argument->holders, at->copy_from, at->copy_to);
	for (unsigned position = 1; position <= ARGUMENT_REGISTERS; position++)
		if (at->writes & argument->holders & argument_set(position))
			argument->position = position;
}

bool function_reads_argument(const struct linkage *linkage, uint64_t start, unsigned position)
{
	const uint32_t wanted = argument_set(position);
	uint64_t pending[MAX_BRANCHES] = { start };
	size_t count = 1;
	struct instruction at;

	for (int steps = 0; count && steps < MAX_READING_STEPS; steps++) {
		if (!code_decode(linkage->code, pending[--count], &at))
			continue;
		if (at.reads & wanted)
			return true;
		if (at.flow != FLOW_ON && count + 1 < MAX_BRANCHES)
			pending[count++] = reference_of(linkage, &at).to.address;
		if ((at.flow == FLOW_ON || at.flow == FLOW_BRANCH) && !(at.writes & wanted))
			pending[count++] = at.address + at.length;
	}
	return false;
}

/* The position in which the function at START gets ARGUMENT; or 0. A register may hold a value by
 * chance, where the callee has no such parameter. */
static unsigned position_for(const struct walk *walk, struct argument argument, uint64_t start)
{
	uint32_t holder = argument.holders & argument_set(argument.position);

	return holder && function_reads_argument(walk->linkage, start, argument.position)
		       ? argument.position
		       : 0;
}

/* Returns whether the callee may be the one that does the work. */
static bool note_call(const struct walk *walk, struct path *path, struct destination to)
{
	const struct entry *known = entry_at(walk->known, to);
	const bool is_release = walk->entry.form.role == ENTRY_RELEASE;

	if (known && (known->role == ENTRY_RELEASE) == is_release) {
		path->callee = 0;
		return true;
	}
	if (known || !to.address || to.is_ifunc)
		return false;

	unsigned size_at = position_for(walk, path->size, to.address);
	unsigned pointer_at = position_for(walk, path->pointer, to.address);

	if (!(is_release ? pointer_at : size_at))
		return false;
	path->callee = to.address;
	path->size_at = size_at;
	path->pointer_at = pointer_at;
	return true;
}

static bool add_wrapped(const struct walk *walk, const struct path *path)
{
	struct wrapped_functions *wrapped = walk->wrapped;
	struct wrapped_function function = { .form = walk->entry.form };

	function.form.size = path->size_at;
	function.form.pointer = path->pointer_at;
	if (!path->pointer_at)
		function.form.role = ENTRY_ALLOCATE;
	for (const struct wrapped_function *old = wrapped->all; old < wrapped->all + wrapped->count;
	     old++)
		if (old->span.start == path->callee)
			return have_same_arguments(&old->form, &function.form);
	function.span = function_around(walk->linkage->code, path->callee);
	if (wrapped->count == MAX_WRAPPED_FUNCTIONS || function.span.start != path->callee)
		return false;
	wrapped->all[wrapped->count++] = function;
	return true;
}

static bool end_path(const struct walk *walk, const struct path *path)
{
	const uint32_t returned = REGISTER_BIT(RESULT_REGISTER);
	const bool is_release = walk->entry.form.role == ENTRY_RELEASE;

	if (!is_release && path->zero & returned)
		return true;
	if (!path->is_handed_over || (!is_release && !(path->result & returned)))
		return false;
	return !path->callee || add_wrapped(walk, path);
}

static void step_over(const struct walk *walk, struct path *path, const struct instruction *at)
{
	bool hands_over =
		at->flow != FLOW_ON && note_call(walk, path, reference_of(walk->linkage, at).to);

	follow(&path->size, at);
	follow(&path->pointer, at);
	path->zero = registers_across(at, path->zero, at->copy_from, at->copy_to) |
		     register_set(at->zeroes);
	path->result = hands_over ? REGISTER_BIT(RESULT_REGISTER)
				  : registers_across(at, path->result, at->copy_from, at->copy_to);
	path->is_handed_over |= hands_over;
}

static bool end_in_tail_call(const struct walk *walk, struct path path, struct instruction jump)
{
	/* It is as if the entry made a call, and returned. */
	jump.writes = ALL_REGISTERS & ~CALLEE_SAVED;
	step_over(walk, &path, &jump);
	return end_path(walk, &path);
}

static bool add_path(struct walk *walk, struct path path, uint64_t address)
{
	path.address = address;
	for (size_t i = 0; i < walk->path_count; i++)
		if (!memcmp(&walk->paths[i], &path, sizeof(path)))
			return true;
	if (walk->path_count == MAX_BRANCHES)
		return false;
	walk->paths[walk->path_count++] = path;
	return true;
}

/* A store to the block, or of its address, may be the release itself. */
static bool works_on_block(const struct path *path, const struct instruction *at)
{
	return at->flow == FLOW_ON && at->stores && !at->pushes &&
	       at->reads & path->pointer.holders;
}

/* Follows PATH to its end or its next jump. One that runs off the function has made a call that
 * never returns. */
static bool walk_on(struct walk *walk, struct path path)
{
	const struct span function = walk->entry.span;
	struct instruction at;

	for (; path.address < function.end; path.address += at.length) {
		if (++walk->steps > MAX_STEPS ||
		    !code_decode(walk->linkage->code, path.address, &at) ||
		    at.flow == FLOW_UNKNOWN || works_on_block(&path, &at))
			return false;
		if (at.flow == FLOW_HALT)
			return true;
		if (at.flow == FLOW_RETURN)
			return end_path(walk, &path);
		if (at.flow != FLOW_ON && at.flow != FLOW_CALL)
			return (span_holds(function, at.target)
					? add_path(walk, path, at.target)
					: end_in_tail_call(walk, path, at)) &&
			       (at.flow != FLOW_BRANCH ||
				add_path(walk, path, at.address + at.length));
		step_over(walk, &path, &at);
	}
	return true;
}

bool wrapped_functions_find(const struct linkage *linkage, const struct defined_entries *known,
			    struct wrapped_function entry, struct wrapped_functions *wrapped)
{
	const struct path start = {
		.size = { argument_set(entry.form.size), entry.form.size },
		.pointer = { argument_set(entry.form.pointer), entry.form.pointer },
	};
	struct walk walk = { linkage, known, entry, wrapped, .path_count = 0 };

	wrapped->count = 0;
	add_path(&walk, start, entry.span.start);
	for (size_t i = 0; i < walk.path_count; i++)
		if (!walk_on(&walk, walk.paths[i]))
			return false;
	return true;
}
