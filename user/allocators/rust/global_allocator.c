#include "user/allocators/rust/global_allocator.h"

#include "user/allocators/inlined_copies.h"
#include "user/allocators/rust/wrapped_functions.h"
#include "user/base/memory.h"
#include "user/base/text.h"
#include "user/binary/function_bounds.h"

#include <ctype.h>
#include <string.h>

/* An unoptimised build has a call for every layer of wrapping. */
#define MAX_CALL_DEPTH 8
#define MAX_CALLEES 64

#define MAX_WRAPPING_DEPTH 3

/* A few times what LLVM will inline. */
#define MAX_INLINED_BYTES 1024

/* clang-format off */
static const struct entry standard_forms[RUST_FUNCTIONS] = {
	[RUST_ALLOC] =        { "__rust_alloc",        ENTRY_ALLOCATE,   .size = 1, .flags = ENTRY_OF_RUST },
	[RUST_ALLOC_ZEROED] = { "__rust_alloc_zeroed", ENTRY_ALLOCATE,   .size = 1, .flags = ENTRY_OF_RUST },
	[RUST_REALLOC] =      { "__rust_realloc",      ENTRY_REALLOCATE, .size = 4, .pointer = 1, .flags = ENTRY_OF_RUST },
	[RUST_DEALLOC] =      { "__rust_dealloc",      ENTRY_RELEASE,    .pointer = 1, .flags = ENTRY_OF_RUST },
};
/* clang-format on */

/* Newer compilers put these functions in a crate named __rustc, and mangle their names, as in
 * _RNvCs1234_7___rustc12___rust_alloc. */
static const char *unmangled(const char *symbol)
{
	static const char crate[] = "_7___rustc";
	const char *name = starts_with(symbol, "_RNvC") ? strstr(symbol, crate) : NULL;

	if (!name)
		return symbol;
	for (name += strlen(crate); isdigit((unsigned char)*name);)
		name++;
	return name + (*name == '_');
}

void rust_symbols_note(struct rust_symbols *symbols, const struct symbol *symbol)
{
	const char *name = unmangled(symbol->name);

	if (symbol->type != STT_FUNC || !starts_with(name, "__r"))
		return;
	symbols->are_added_by_linking |= !strcmp(name, "__rg_dealloc");
	for (int i = 0; i < RUST_FUNCTIONS; i++)
		if (!strcmp(name, standard_forms[i].name))
			symbols->functions[i] = symbol_span(symbol);
}

/* Under link-time optimisation, those that were inlined everywhere are gone. */
bool rust_symbols_are_found(const struct rust_symbols *symbols)
{
	return symbols->functions[RUST_DEALLOC].end;
}

struct wrapping {
	const struct linkage *linkage;
	const struct defined_entries *defined;
	bool of_releases; /* or else of allocations */
	int depth;
	struct {
		uint64_t start;
		bool passes_on;
	} callees[MAX_CALLEES];
	size_t callee_count;
};

static bool always_passes_on(struct wrapping *wrapping, struct span function);

static bool callee_passes_on(struct wrapping *wrapping, uint64_t start)
{
	for (size_t i = 0; i < wrapping->callee_count; i++)
		if (wrapping->callees[i].start == start)
			return wrapping->callees[i].passes_on;
	if (wrapping->callee_count == MAX_CALLEES || wrapping->depth == MAX_CALL_DEPTH)
		return false;

	size_t index = wrapping->callee_count++;
	struct span callee = function_around(wrapping->linkage->code, start);

	wrapping->callees[index].start = start;
	wrapping->depth++;
	wrapping->callees[index].passes_on =
		callee.start == start && always_passes_on(wrapping, callee);
	wrapping->depth--;
	return wrapping->callees[index].passes_on;
}

static enum step_kind judge_call(void *context, const struct reference *reference)
{
	struct wrapping *wrapping = context;
	const struct entry *entry = entry_at(wrapping->defined, reference->to);
	bool passes_on;

	if (reference->kind != REFERS_TO_FUNCTION)
		return STEP_NEUTRAL;
	if (entry)
		passes_on = (entry->role == ENTRY_RELEASE) == wrapping->of_releases;
	else if (!reference->to.address) /* The default allocator may be in a shared libstd. */
		passes_on = starts_with(unmangled(reference->to.name), "__rdl_");
	else
		passes_on = callee_passes_on(wrapping, reference->to.address);
	return passes_on ? STEP_WANTED : STEP_NEUTRAL;
}

static bool always_passes_on(struct wrapping *wrapping, struct span function)
{
	SCOPED_BODY struct body body = body_read(wrapping->linkage, function);

	return body_paths(&body, judge_call, wrapping) == PATH_PAST_WANTED;
}

/* A pool that takes its chunks, or its large blocks, from malloc has paths both ways that do not.
 */
static bool is_wrapper(const struct linkage *linkage, const struct rust_symbols *symbols,
		       const struct defined_entries *defined)
{
	return always_passes_on(&(struct wrapping){ linkage, defined, .of_releases = true },
				symbols->functions[RUST_DEALLOC]) ||
	       always_passes_on(&(struct wrapping){ linkage, defined, .of_releases = false },
				symbols->functions[RUST_ALLOC]);
}

struct collection {
	const struct linkage *linkage;
	struct defined_entries *defined;
	struct entry *forms;
	size_t count; /* of forms */
};

/* Adds the functions to which ENTRY leaves its work, down to DEPTH calls from it, or else itself.
 * False if one function would have two meanings, as when a flag says which is wanted. */
static bool add_entry(struct collection *collection, struct wrapped_function entry, int depth)
{
	const struct entry *known =
		entry_at(collection->defined, (struct destination){ .address = entry.span.start });
	struct wrapped_functions wrapped;

	if (known)
		return have_same_arguments(known, &entry.form);
	if (depth &&
	    wrapped_functions_find(collection->linkage, collection->defined, entry, &wrapped)) {
		for (size_t i = 0; i < wrapped.count; i++)
			if (!add_entry(collection, wrapped.all[i], depth - 1))
				return false;
		return true;
	}
	if (collection->count == MAX_RUST_ENTRIES)
		return false;

	struct entry *form = &collection->forms[collection->count++];

	*form = entry.form;
	*APPEND(collection->defined->all, collection->defined->count) =
		(struct defined_entry){ form, NULL, form->name, entry.span, STB_LOCAL };
	return true;
}

static bool add_entries(struct collection collection, const struct rust_symbols *symbols, int depth)
{
	bool added = true;

	for (int i = 0; i < RUST_FUNCTIONS; i++)
		if (symbols->functions[i].end)
			added &= add_entry(&collection,
					   (struct wrapped_function){ symbols->functions[i],
								      standard_forms[i] },
					   depth);
	return added;
}

/* The kinds of path that one of the four functions has, if it is an entry and small enough to be
 * inlined. A function to which it leaves its work has not been inlined even there. */
static enum paths inlinable_paths(struct copy_finder *finder, const struct defined_entries *defined,
				  struct span function)
{
	for (size_t i = 0; i < defined->count; i++)
		if (defined->all[i].span.start == function.start &&
		    function.end - function.start < MAX_INLINED_BYTES)
			return copy_finder_paths(finder, i);
	return NO_PATH;
}

/* Link-time optimisation removes a function that it has inlined everywhere, and a parameter that is
 * always the same, such as the alignment before the new size. */
static bool is_altered(const struct linkage *linkage, const struct span *functions)
{
	return !functions[RUST_ALLOC].end ||
	       (functions[RUST_REALLOC].end &&
		!function_reads_argument(linkage, functions[RUST_REALLOC].start,
					 standard_forms[RUST_REALLOC].size));
}

/* What cannot be shown to have no copies is taken to have some. */
static enum rust_allocator judge_inlining(const struct linkage *linkage,
					  const struct rust_symbols *symbols,
					  const struct defined_entries *defined, size_t first)
{
	const struct span *functions = symbols->functions;
	struct copy_finder *finder = copy_finder_create(linkage, defined, first);

	/* Those that leave their work to others may be inlined freely, with the lock that they
	 * take. */
	for (int i = 0; i < RUST_FUNCTIONS; i++)
		if (!entry_at(defined, (struct destination){ .address = functions[i].start }))
			copy_finder_ignore(finder, functions[i]);

	bool is_inlined =
		is_altered(linkage, functions) ||
		inlinable_paths(finder, defined, functions[RUST_ALLOC]) == PATH_PAST_NOTHING ||
		inlinable_paths(finder, defined, functions[RUST_DEALLOC]) == PATH_PAST_NOTHING;
	bool may_resize_unseen =
		inlinable_paths(finder, defined, functions[RUST_REALLOC]) & PATH_PAST_NOTHING;

	for_each_symbol(at, linkage->code->elf)
		if (!is_inlined && at.symbol.type == STT_FUNC)
			is_inlined = copy_finder_compare(finder, symbol_span(&at.symbol)) >=
					     LIKENESS_POSSIBLE &&
				     !copy_finder_is_inner(finder, at.symbol.address);
	copy_finder_destroy(finder);
	if (is_inlined)
		return RUST_INLINED;
	return may_resize_unseen ? RUST_RESIZES_UNSEEN : RUST_OWN;
}

enum rust_allocator rust_allocator_find(const struct code_reader *code,
					const struct rust_symbols *symbols,
					struct defined_entries *defined,
					struct entry forms[MAX_RUST_ENTRIES])
{
	SCOPED_LINKAGE struct linkage linkage = linkage_read(code);
	const struct collection collection = { &linkage, defined, forms, 0 };
	size_t first = defined->count;

	if (is_wrapper(&linkage, symbols, defined))
		return RUST_PASSES_ON;
	if (!add_entries(collection, symbols, MAX_WRAPPING_DEPTH)) {
		defined->count = first;
		add_entries(collection, symbols, 0);
	}
	if (symbols->are_added_by_linking)
		return RUST_OWN;

	enum rust_allocator found = judge_inlining(&linkage, symbols, defined, first);

	if (found == RUST_INLINED)
		defined->count = first;
	return found;
}
