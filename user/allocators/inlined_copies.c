#include "user/allocators/inlined_copies.h"

#include "user/base/hash_table.h"
#include "user/base/memory.h"
#include "user/base/text.h"
#include "user/binary/function_bounds.h"

#include <string.h>

#define MAX_FEATURES 1024
#define MAX_ENTRY_STEPS (1 << 16) /* of all entries together */
#define MAX_INNER_FUNCTIONS 2048
#define MAX_INNER_STEPS (1 << 17)

/* A corrupt file may have any number of huge functions. Work is counted in comparisons, and this
 * many take a few seconds. */
#define MAX_WORK (4 * GIB)
#define WORK_OF_DECODING 256

struct feature {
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
	struct feature features[MAX_FEATURES];
	size_t feature_count;
	struct span feature_span; /* from the lowest address that a feature has to the highest */
	struct hash_table inner;  /* the functions that entries are known to lead to */
	size_t inner_read;	  /* how many of those have had their callees added */
	uint64_t work;
	size_t inner_steps; /* and how many instructions they had */
};

static bool is_data(const struct reference *reference)
{
	return reference->kind == REFERS_TO_VARIABLE || reference->kind == REFERS_TO_OBJECT;
}

static struct feature *feature_of(struct copy_finder *finder, const struct reference *reference)
{
	for (struct feature *feature = finder->features;
	     feature < finder->features + finder->feature_count; feature++)
		if (feature->reference.to.address == reference->to.address &&
		    feature->reference.kind == reference->kind)
			return feature;
	return NULL;
}

static void add_features(struct copy_finder *finder, const struct body *body)
{
	for (size_t i = 0; i < body->count && finder->feature_count < MAX_FEATURES; i++) {
		const struct reference *reference = &body->steps[i].reference;

		if (!reference->to.address || !reference->kind ||
		    entry_at(finder->defined, reference->to))
			continue;
		if (!feature_of(finder, reference))
			finder->features[finder->feature_count++] = (struct feature){
				.reference = *reference,
				.extent = { reference->to.address, reference->to.address + 1 },
			};
		feature_of(finder, reference)->ends_an_entry |= reference->is_decisive;
	}
}

DEFINE_ORDER(by_address, struct feature, it->reference.to.address)

static struct feature *first_feature_from(struct copy_finder *finder, uint64_t address)
{
	size_t low = 0, high = finder->feature_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (finder->features[middle].reference.to.address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return finder->features + low;
}

static bool changes_static_data(const struct linkage *linkage, struct span function)
{
	SCOPED_BODY struct body body = body_read(linkage, function);

	for (size_t i = 0; i < body.count; i++)
		if (is_data(&body.steps[i].reference) && body.steps[i].reference.is_decisive)
			return true;
	return false;
}

/* In a static program, an entry may call memset or munmap as anything else does. Those are told
 * from an allocator's own functions by having a public name of C's, and no state. */
static void describe_features(struct copy_finder *finder, const struct symbol *symbol)
{
	struct span extent = symbol_span(symbol);

	for (struct feature *feature = first_feature_from(finder, extent.start);
	     feature < finder->features + finder->feature_count &&
	     feature->reference.to.address < extent.end;
	     feature++) {
		if (feature->reference.kind == REFERS_TO_OBJECT && symbol->type == STT_OBJECT)
			feature->extent = extent;
		if (feature->reference.kind == REFERS_TO_FUNCTION && symbol->binding != STB_LOCAL &&
		    feature->reference.to.address == extent.start &&
		    !starts_with(symbol->name, "_Z"))
			feature->is_common = !changes_static_data(finder->linkage, extent);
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
		add_features(finder, &finder->bodies[i]);
	}
	SORT(finder->features, finder->feature_count, by_address);
	for_each_symbol(each, finder->feature_count ? linkage->code->elf : NULL)
		describe_features(finder, &each.symbol);

	struct span all = { UINT64_MAX, 0 };

	for (size_t i = 0; i < finder->feature_count; i++) {
		const struct feature *feature = &finder->features[i];

		all.start = MIN(all.start, MIN(feature->extent.start, feature->reference.operand));
		all.end = MAX(all.end, MAX(feature->extent.end, feature->reference.operand + 1));
	}
	finder->feature_span = all;
	return finder;
}

void copy_finder_destroy(struct copy_finder *finder)
{
	for (size_t i = 0; i < finder->defined->count; i++)
		free(finder->bodies[i].steps);
	free(finder->bodies);
	hash_table_clear(&finder->inner);
	free(finder);
}

static bool overlap(struct span left, struct span right)
{
	return left.start < right.end && right.start < left.end;
}

/* It also says yes once the work has run out, which ends the search. */
static bool has_feature_in(void *context, uint64_t start, uint64_t end)
{
	struct copy_finder *finder = context;
	const struct span span = { start, end };

	if (++finder->work >= MAX_WORK)
		return true;
	if (!overlap(span, finder->feature_span))
		return false;
	finder->work += finder->feature_count;
	for (const struct feature *feature = finder->features;
	     feature < finder->features + finder->feature_count; feature++)
		if (!feature->is_common && (overlap(span, feature->extent) ||
					    span_holds(span, feature->reference.operand)))
			return true;
	return false;
}

/* Decoding is slow, so this test comes first. */
static bool may_share_a_feature(struct copy_finder *finder, struct span function)
{
	size_t length;
	const uint8_t *code = elf_file_code(finder->linkage->code->elf, function.start, &length);

	return code && code_may_refer_to(code, MIN(length, function.end - function.start),
					 function.start, has_feature_in, finder);
}

/* An entry that indexes an array takes its address. A copy that knows the index stores in place. */
static bool matches(const struct feature *feature, const struct reference *reference)
{
	return span_holds(feature->extent, reference->to.address) &&
	       (reference->kind == feature->reference.kind ||
		(reference->kind == REFERS_TO_VARIABLE &&
		 feature->reference.kind == REFERS_TO_OBJECT));
}

/* Returns whether any of them is data. */
static bool note_shared_features(struct copy_finder *finder, const struct body *body)
{
	bool shares_data = false;

	for (struct feature *feature = finder->features;
	     feature < finder->features + finder->feature_count; feature++) {
		feature->is_shared = feature->is_decisive = false;
		for (size_t i = 0; i < body->count; i++) {
			bool is_same = matches(feature, &body->steps[i].reference);

			feature->is_shared |= is_same;
			feature->is_decisive |= is_same && body->steps[i].reference.is_decisive;
		}
		shares_data |= feature->is_shared && is_data(&feature->reference);
	}
	return shares_data;
}

/* A path that calls another entry is seen there, whoever has a copy of it. */
static enum step_kind judge(void *context, const struct reference *reference)
{
	struct copy_finder *finder = context;
	const struct feature *feature = feature_of(finder, reference);

	if (entry_at(finder->defined, reference->to))
		return STEP_FORBIDDEN;
	if (!feature || feature->is_common)
		return STEP_NEUTRAL;
	return feature->is_shared ? STEP_WANTED : STEP_FORBIDDEN;
}

enum paths copy_finder_paths(struct copy_finder *finder, size_t entry)
{
	for (size_t i = 0; i < finder->feature_count; i++)
		finder->features[i].is_shared = true;
	return body_paths(&finder->bodies[entry], judge, finder);
}

void copy_finder_ignore(struct copy_finder *finder, struct span function)
{
	SCOPED_BODY struct body body = body_read(finder->linkage, function);

	note_shared_features(finder, &body);
	for (size_t i = 0; i < finder->feature_count; i++)
		finder->features[i].is_common |= finder->features[i].is_shared;
}

static enum step_kind judge_strictly(void *finder, const struct reference *reference)
{
	enum step_kind step_kind = judge(finder, reference);

	return step_kind == STEP_WANTED && !(reference->is_decisive &&
					     feature_of(finder, reference)->is_decisive)
		       ? STEP_NEUTRAL
		       : step_kind;
}

/* An entry that resizes has paths that do no more than look the block up. */
static enum likeness likeness_to(struct copy_finder *finder, size_t entry)
{
	enum entry_role role = finder->defined->all[entry].entry->role;
	const struct body *body = &finder->bodies[entry];

	finder->work += body->count * finder->feature_count;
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
	if (!may_share_a_feature(finder, function))
		return LIKENESS_NONE;

	SCOPED_BODY struct body body = body_read(finder->linkage, function);
	enum likeness likeness =
		note_shared_features(finder, &body) ? LIKENESS_SOME : LIKENESS_NONE;

	finder->work += body.count * (WORK_OF_DECODING + finder->feature_count);
	/* One that only reads the allocator's state is of no concern. */
	if (!body.stores && !body.calls)
		return LIKENESS_NONE;
	for (size_t i = 0; likeness != LIKENESS_COPY && i < finder->defined->count; i++)
		likeness = MAX(likeness, likeness_to(finder, i));
	return likeness;
}

bool copy_finder_is_last_call(struct copy_finder *finder, uint64_t function)
{
	const struct feature *feature = feature_of(
		finder, &(struct reference){ REFERS_TO_FUNCTION, .to.address = function });

	return feature && feature->ends_an_entry && !feature->is_common;
}

static void add_inner(struct copy_finder *finder, uint64_t function)
{
	if (function && finder->inner.count < MAX_INNER_FUNCTIONS)
		hash_table_add(&finder->inner, function);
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
	if (!finder->inner.count) {
		for (size_t i = 0; i < finder->defined->count; i++)
			add_inner(finder, finder->defined->all[i].span.start);
		finder->inner_read = finder->inner.count;
		for (size_t i = 0; i < finder->defined->count; i++)
			add_callees(finder, &finder->bodies[i]);
	}
	while (!hash_table_has(&finder->inner, function) &&
	       finder->inner_read < finder->inner.count && finder->inner_steps < MAX_INNER_STEPS) {
		uint64_t start = finder->inner.keys[finder->inner_read++];
		SCOPED_BODY struct body body =
			body_read(finder->linkage, function_from(finder->linkage->code, start));

		add_callees(finder, &body);
		finder->inner_steps += body.count;
	}
	return hash_table_has(&finder->inner, function);
}
