#include "user/allocators/inlined_copies.h"

#include "user/base/memory.h"
#include "user/binary/function_bounds.h"

#include <string.h>

#define MAX_MARKS 1024
#define MAX_ENTRY_STEPS (1 << 16) /* of all entries together */
#define MAX_INNER_FUNCTIONS 2048
#define MAX_INNER_STEPS (1 << 17)

/* A corrupt file may have any number of huge functions. Work is counted in comparisons, and this
 * many take a few seconds. */
#define MAX_WORK (4 * GIB)
#define WORK_OF_DECODING 256

struct mark {
	struct reference reference;
	struct span extent; /* of the object, if a symbol tells it */
	bool is_common;	    /* it is no sign of a copy, as other code has it too */
	bool ends_an_entry; /* a function that some entry calls last */
	bool is_shared;	    /* by the function that is being compared */
	bool is_decisive;   /* in that function */
};

struct copy_finder {
	const struct linkage *linkage;
	const struct defined_entries *defined;
	struct body *bodies; /* one for each entry */
	struct mark marks[MAX_MARKS];
	size_t mark_count;
	struct span marked; /* from the lowest address that a mark has to the highest */
	uint64_t *inner;    /* the functions that entries are known to lead to */
	size_t inner_count;
	size_t inner_read; /* how many of those have had their callees added */
	uint64_t work;
	size_t inner_steps; /* and how many instructions they had */
};

static bool is_entry(const struct copy_finder *finder, const struct reference *reference)
{
	return entry_at(finder->defined, reference->to);
}

static bool is_data(const struct reference *reference)
{
	return reference->kind == REFERS_TO_VARIABLE || reference->kind == REFERS_TO_OBJECT;
}

static struct mark *mark_of(struct copy_finder *finder, const struct reference *reference)
{
	for (struct mark *mark = finder->marks; mark < finder->marks + finder->mark_count; mark++)
		if (mark->reference.to.address == reference->to.address &&
		    mark->reference.kind == reference->kind)
			return mark;
	return NULL;
}

static void add_marks(struct copy_finder *finder, const struct body *body)
{
	for (size_t i = 0; i < body->count && finder->mark_count < MAX_MARKS; i++) {
		const struct reference *reference = &body->steps[i].reference;

		if (!reference->to.address || !reference->kind || is_entry(finder, reference))
			continue;
		if (!mark_of(finder, reference))
			finder->marks[finder->mark_count++] = (struct mark){
				.reference = *reference,
				.extent = { reference->to.address, reference->to.address + 1 },
			};
		mark_of(finder, reference)->ends_an_entry |= reference->is_decisive;
	}
}

static int by_address(const void *left, const void *right)
{
	return COMPARE(((const struct mark *)left)->reference.to.address,
		       ((const struct mark *)right)->reference.to.address);
}

static struct mark *first_mark_from(struct copy_finder *finder, uint64_t address)
{
	size_t low = 0, high = finder->mark_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (finder->marks[middle].reference.to.address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return finder->marks + low;
}

static bool changes_static_data(const struct linkage *linkage, struct span function)
{
	struct body body = body_read(linkage, function);
	bool changes = false;

	for (size_t i = 0; i < body.count; i++)
		changes |= is_data(&body.steps[i].reference) && body.steps[i].reference.is_decisive;
	free(body.steps);
	return changes;
}

/* In a static program, an entry may call memset or munmap as anything else does. Those are told
 * from an allocator's own functions by having a public name of C's, and no state. */
static void describe_marks(void *context, const struct symbol *symbol)
{
	struct copy_finder *finder = context;
	struct span extent = symbol_span(symbol);

	for (struct mark *mark = first_mark_from(finder, extent.start);
	     mark < finder->marks + finder->mark_count && mark->reference.to.address < extent.end;
	     mark++) {
		if (mark->reference.kind == REFERS_TO_OBJECT && symbol->type == STT_OBJECT)
			mark->extent = extent;
		if (mark->reference.kind == REFERS_TO_FUNCTION && symbol->binding != STB_LOCAL &&
		    mark->reference.to.address == extent.start &&
		    strncmp(symbol->name, "_Z", 2) != 0)
			mark->is_common = !changes_static_data(finder->linkage, extent);
	}
}

struct copy_finder *copy_finder_create(const struct linkage *linkage,
				       const struct defined_entries *defined, size_t first)
{
	struct copy_finder *finder = NEW(struct copy_finder);
	size_t steps = 0;

	finder->linkage = linkage;
	finder->defined = defined;
	finder->bodies = NEW_ARRAY(struct body, defined->count);
	for (size_t i = first; i < defined->count && steps < MAX_ENTRY_STEPS; i++) {
		if (defined->all[i].entry->flags & ENTRY_UNTRACEABLE)
			continue;
		finder->bodies[i] = body_read(linkage, defined->all[i].span);
		steps += finder->bodies[i].count;
		add_marks(finder, &finder->bodies[i]);
	}
	SORT(finder->marks, finder->mark_count, by_address);
	if (finder->mark_count)
		elf_file_symbols(linkage->code->elf, describe_marks, finder);
	finder->marked.start = UINT64_MAX;
	for (size_t i = 0; i < finder->mark_count; i++) {
		const struct mark *mark = &finder->marks[i];

		finder->marked.start =
			MIN(finder->marked.start, MIN(mark->extent.start, mark->reference.operand));
		finder->marked.end =
			MAX(finder->marked.end, MAX(mark->extent.end, mark->reference.operand + 1));
	}
	return finder;
}

void copy_finder_destroy(struct copy_finder *finder)
{
	if (!finder)
		return;
	for (size_t i = 0; i < finder->defined->count; i++)
		free(finder->bodies[i].steps);
	free(finder->bodies);
	free(finder->inner);
	free(finder);
}

static bool overlap(struct span left, struct span right)
{
	return left.start < right.end && right.start < left.end;
}

/* It also says yes once the work has run out, which ends the search. */
static bool has_mark_in(void *context, uint64_t start, uint64_t end)
{
	struct copy_finder *finder = context;
	const struct span span = { start, end };

	if (++finder->work >= MAX_WORK)
		return true;
	if (!overlap(span, finder->marked))
		return false;
	finder->work += finder->mark_count;
	for (const struct mark *mark = finder->marks; mark < finder->marks + finder->mark_count;
	     mark++)
		if (!mark->is_common &&
		    (overlap(span, mark->extent) || span_holds(span, mark->reference.operand)))
			return true;
	return false;
}

/* Decoding is slow, so this test comes first. */
static bool may_share_a_mark(struct copy_finder *finder, struct span function)
{
	size_t length;
	const uint8_t *code = elf_file_code(finder->linkage->code->elf, function.start, &length);

	return code && code_may_refer_to(code, MIN(length, function.end - function.start),
					 function.start, has_mark_in, finder);
}

/* An entry that indexes an array takes its address. A copy that knows the index stores in place. */
static bool matches(const struct mark *mark, const struct reference *reference)
{
	return span_holds(mark->extent, reference->to.address) &&
	       (reference->kind == mark->reference.kind ||
		(reference->kind == REFERS_TO_VARIABLE &&
		 mark->reference.kind == REFERS_TO_OBJECT));
}

/* Returns whether any of them is data. */
static bool note_shared_marks(struct copy_finder *finder, const struct body *body)
{
	bool shares_data = false;

	for (struct mark *mark = finder->marks; mark < finder->marks + finder->mark_count; mark++) {
		mark->is_shared = mark->is_decisive = false;
		for (size_t i = 0; i < body->count; i++) {
			bool is_same = matches(mark, &body->steps[i].reference);

			mark->is_shared |= is_same;
			mark->is_decisive |= is_same && body->steps[i].reference.is_decisive;
		}
		shares_data |= mark->is_shared && is_data(&mark->reference);
	}
	return shares_data;
}

/* A path that calls another entry is seen there, whoever has a copy of it. */
static enum passage judge(void *context, const struct reference *reference)
{
	struct copy_finder *finder = context;
	const struct mark *mark = mark_of(finder, reference);

	if (is_entry(finder, reference))
		return PASSAGE_BARRED;
	if (!mark || mark->is_common)
		return PASSAGE_OPEN;
	return mark->is_shared ? PASSAGE_WANTED : PASSAGE_BARRED;
}

enum paths copy_finder_paths(struct copy_finder *finder, size_t entry)
{
	for (size_t i = 0; i < finder->mark_count; i++)
		finder->marks[i].is_shared = true;
	return body_paths(&finder->bodies[entry], judge, finder);
}

void copy_finder_ignore(struct copy_finder *finder, struct span function)
{
	struct body body = body_read(finder->linkage, function);

	note_shared_marks(finder, &body);
	for (size_t i = 0; i < finder->mark_count; i++)
		finder->marks[i].is_common |= finder->marks[i].is_shared;
	free(body.steps);
}

static enum passage judge_strictly(void *finder, const struct reference *reference)
{
	enum passage passage = judge(finder, reference);

	return passage == PASSAGE_WANTED &&
			       !(reference->is_decisive && mark_of(finder, reference)->is_decisive)
		       ? PASSAGE_OPEN
		       : passage;
}

/* An entry that resizes has paths that do no more than look the block up. */
static enum likeness likeness_to(struct copy_finder *finder, size_t entry)
{
	enum entry_role role = finder->defined->all[entry].entry->role;
	const struct body *body = &finder->bodies[entry];

	finder->work += body->count * finder->mark_count;
	if (!(body_paths(body, judge, finder) & PATH_PAST_WANTED))
		return LIKENESS_NONE;
	return (role == ENTRY_ALLOCATE || role == ENTRY_RELEASE) &&
			       body_paths(body, judge_strictly, finder) & PATH_PAST_WANTED
		       ? LIKENESS_COPY
		       : LIKENESS_POSSIBLE;
}

enum likeness copy_finder_compare(struct copy_finder *finder, struct span function)
{
	if (finder->work >= MAX_WORK)
		return LIKENESS_POSSIBLE;
	if (!may_share_a_mark(finder, function))
		return LIKENESS_NONE;

	struct body body = body_read(finder->linkage, function);
	enum likeness likeness = note_shared_marks(finder, &body) ? LIKENESS_SOME : LIKENESS_NONE;

	finder->work += body.count * (WORK_OF_DECODING + finder->mark_count);
	free(body.steps);
	/* One that only reads the allocator's state is of no concern. */
	if (!body.stores && !body.calls)
		return LIKENESS_NONE;
	for (size_t i = 0; likeness != LIKENESS_COPY && i < finder->defined->count; i++)
		likeness = MAX(likeness, likeness_to(finder, i));
	return likeness;
}

bool copy_finder_is_last_call(struct copy_finder *finder, uint64_t function)
{
	const struct mark *mark =
		mark_of(finder, &(struct reference){ REFERS_TO_FUNCTION, .to.address = function });

	return mark && mark->ends_an_entry && !mark->is_common;
}

static bool is_listed(const struct copy_finder *finder, uint64_t function)
{
	for (size_t i = 0; i < finder->inner_count; i++)
		if (finder->inner[i] == function)
			return true;
	return false;
}

static void add_inner(struct copy_finder *finder, uint64_t function)
{
	if (function && finder->inner_count < MAX_INNER_FUNCTIONS && !is_listed(finder, function))
		*APPEND(finder->inner, finder->inner_count) = function;
}

static void add_callees(struct copy_finder *finder, const struct body *body)
{
	for (size_t i = 0; i < body->count; i++)
		if (body->steps[i].reference.kind == REFERS_TO_FUNCTION)
			add_inner(finder, body->steps[i].reference.to.address);
}

/* The search goes only as far as it must, and on from there when it is asked again. */
bool copy_finder_is_inner(struct copy_finder *finder, uint64_t function)
{
	if (!finder->inner_count) {
		for (size_t i = 0; i < finder->defined->count; i++)
			add_inner(finder, finder->defined->all[i].span.start);
		finder->inner_read = finder->inner_count;
		for (size_t i = 0; i < finder->defined->count; i++)
			add_callees(finder, &finder->bodies[i]);
	}
	while (!is_listed(finder, function) && finder->inner_read < finder->inner_count &&
	       finder->inner_steps < MAX_INNER_STEPS) {
		uint64_t start = finder->inner[finder->inner_read++];
		struct body body =
			body_read(finder->linkage, function_from(finder->linkage->code, start));

		add_callees(finder, &body);
		finder->inner_steps += body.count;
		free(body.steps);
	}
	return is_listed(finder, function);
}
