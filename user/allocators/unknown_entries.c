/* A function that the file offers to others is taken for an entry in two cases: its code does what
 * an entry's does, or it belongs to the allocator and is named like one. */
#include "user/allocators/unknown_entries.h"

#include "user/allocators/inlined_copies.h"
#include "user/base/memory.h"
#include "user/base/text.h"
#include "user/binary/function_bounds.h"

#include <string.h>

#define MAX_UNKNOWN_ENTRIES 64
#define MAX_WRAPPER_STEPS 32

/* Far more than any real file needs, so that a corrupt one cannot hold us up. */
#define MAX_READ_BYTES (32 * MIB)
#define MAX_SUSPECTS 256

/* An allocator that is linked into a program has all of its code within this of its entries. */
#define ALLOCATOR_REACH MIB

struct search {
	const struct linkage *linkage;
	const struct defined_entries *defined;
	struct copy_finder *finder;
	enum allocator_host host;
	struct span reach; /* of all entries together */
	uint64_t read_bytes;
	unsigned suspects;
	struct unknown_entries found;
};

/* The words of a name are parted by underscores. */
static bool has_word(const char *name, const char *const *words)
{
	for (size_t length; *name; name += length + (name[length] == '_')) {
		length = strcspn(name, "_");
		for (const char *const *word = words; *word; word++)
			if (strlen(*word) == length && !memcmp(name, *word, length))
				return true;
	}
	return false;
}

/* Such functions run the allocator's code too, but only on memory that it keeps for itself. */
static bool is_housekeeping(const char *name)
{
	static const char *const words[] = {
		"init",	   "initialize", "done",  "finalize", "collect",  "trim",    "register",
		"set",	   "query",	 "stats", "subproc",  "profiler", "profile", "acquire",
		"pthread", "get",	 "dump",  "syscall",  NULL,
	};

	/* TBB's pools get their memory from a function of the program's, where it is seen. */
	return has_word(name, words) || strstr(name, "heap_new") || strstr(name, "heap_delete") ||
	       strstr(name, "MarkThread") || starts_with(name, "_ZN3rml");
}

static bool is_operator(const char *name)
{
	return starts_with(name, "_Znw") || starts_with(name, "_Zna") ||
	       starts_with(name, "_Zdl") || starts_with(name, "_Zda");
}

static bool sounds_like_an_entry(const char *name)
{
	static const char *const verbs[] = {
		"alloc",      "allocate", "calloc",   "zalloc",	    "valloc",	  "pvalloc",
		"realloc",    "rezalloc", "recalloc", "reallocate", "reallocarr", "reallocarray",
		"memalign",   "new",	  "strdup",   "wcsdup",	    "free",	  "dealloc",
		"deallocate", "delete",	  NULL,
	};
	static const char *const nouns[] = { "malloc", NULL };
	const char *last_word = strrchr(name, '_');

	/* Most names with `malloc` in them are about the allocator, as malloc_info is. */
	return is_operator(name) || has_word(name, verbs) || has_word(last_word ?: name, nouns);
}

/* What follows the prefix of one of the file's allocators; or NULL. */
static const char *after_prefix(const struct defined_entries *defined, const char *name)
{
	for (size_t i = 0; i < defined->count; i++) {
		const struct allocator *allocator = defined->all[i].allocator;
		const char *rest = allocator ? allocator_skip_prefix(allocator, name) : NULL;

		if (rest)
			return rest;
	}
	return NULL;
}

static bool calls_an_entry(const struct search *search, const struct body *body, int depth)
{
	for (size_t i = 0; i < body->count; i++) {
		const struct reference *reference = &body->steps[i].reference;

		if (entry_at(search->defined, reference->to))
			return true;
		if (!depth || reference->kind != REFERS_TO_FUNCTION || i >= MAX_WRAPPER_STEPS)
			continue;

		SCOPED_BODY struct body callee =
			body_read(search->linkage,
				  function_around(search->linkage->code, reference->to.address));
		if (calls_an_entry(search, &callee, depth - 1))
			return true;
	}
	return false;
}

/* Not if it is a wrapper, or a wrapper of one; nor if it only reads. */
static bool may_work_unseen(struct search *search, struct span function)
{
	if (search->suspects++ >= MAX_SUSPECTS)
		return true;

	SCOPED_BODY struct body body = body_read(search->linkage, function);
	return (body.stores || body.calls) && !calls_an_entry(search, &body, 1);
}

static bool is_unknown_entry(struct search *search, const char *name, struct span function)
{
	const char *unprefixed = after_prefix(search->defined, name);
	bool sounds_right = sounds_like_an_entry(unprefixed ?: name);

	/* A C library allocates for itself by its allocator's inner functions. */
	if (search->host == ALLOCATOR_IN_C_LIBRARY)
		return sounds_right && *name != '_' &&
		       copy_finder_compare(search->finder, function) == LIKENESS_COPY;

	enum likeness likeness = copy_finder_compare(search->finder, function);
	bool belongs = likeness != LIKENESS_NONE || unprefixed || search->host == ALLOCATOR_ALONE;

	return likeness == LIKENESS_COPY ||
	       (sounds_right && belongs && may_work_unseen(search, function));
}

static bool is_found(const struct unknown_entries *found, uint64_t start)
{
	for (size_t i = 0; i < found->count; i++)
		if (found->all[i].span.start == start)
			return true;
	return false;
}

/* Linked into a program, an allocator's private functions are global too. They have its prefix, or
 * begin with an underscore. */
static bool is_inner_entry(struct search *search, const struct symbol *symbol, struct span function)
{
	return search->host != ALLOCATOR_IN_C_LIBRARY &&
	       (search->host == ALLOCATOR_ALONE || !entry_named(symbol->name).allocator) &&
	       *symbol->name != '_' && copy_finder_is_last_call(search->finder, function.start) &&
	       sounds_like_an_entry(after_prefix(search->defined, symbol->name) ?: symbol->name) &&
	       may_work_unseen(search, function);
}

static bool is_within_reach(const struct search *search, uint64_t address)
{
	for (size_t i = 0; span_holds(search->reach, address) && i < search->defined->count; i++)
		if (address - search->defined->all[i].span.start + ALLOCATOR_REACH <
		    2 * ALLOCATOR_REACH)
			return true;
	return false;
}

static bool is_candidate(const struct search *search, const struct symbol *symbol)
{
	return symbol->type == STT_FUNC && is_within_reach(search, symbol->address) &&
	       !entry_at(search->defined, (struct destination){ .address = symbol->address }) &&
	       !is_housekeeping(symbol->name);
}

static void consider(struct search *search, const struct symbol *symbol)
{
	struct unknown_entries *found = &search->found;
	struct span function = symbol_span(symbol);

	if (symbol->binding == STB_LOCAL || found->has_more || !is_candidate(search, symbol) ||
	    is_found(found, function.start))
		return;

	bool is_inner = is_inner_entry(search, symbol, function);

	if (!is_inner && (!is_unknown_entry(search, symbol->name, function) ||
			  copy_finder_is_inner(search->finder, function.start)))
		return;
	found->has_more = found->count == MAX_UNKNOWN_ENTRIES;
	if (!found->has_more)
		*APPEND(found->all, found->count) =
			(struct unknown_entry){ text_printable(symbol->name), function,
						.is_inner = is_inner };
}

static void note_callers(struct search *search, const struct symbol *symbol)
{
	const struct unknown_entries *found = &search->found;

	/* One that has a probe of its own will tell if it is called. */
	if (!is_candidate(search, symbol) || is_found(found, symbol->address) ||
	    search->read_bytes > MAX_READ_BYTES)
		return;
	search->read_bytes += MIN(symbol->size, MAX_READ_BYTES);

	SCOPED_BODY struct body body = body_read(search->linkage, symbol_span(symbol));

	for (struct unknown_entry *at = found->all; at < found->all + found->count; at++)
		for (size_t i = 0; at->is_inner && !at->has_callers && i < body.count; i++)
			at->has_callers = body.steps[i].reference.to.address == at->span.start &&
					  !copy_finder_is_inner(search->finder, symbol->address);
}

static bool has_inner(const struct unknown_entries *unknown)
{
	for (size_t i = 0; i < unknown->count; i++)
		if (unknown->all[i].is_inner)
			return true;
	return false;
}

static struct span reach_of(const struct defined_entries *defined)
{
	struct span reach = { UINT64_MAX, 0 };

	for (size_t i = 0; i < defined->count; i++) {
		uint64_t start = defined->all[i].span.start;

		reach.start = MIN(reach.start, start - MIN(start, ALLOCATOR_REACH));
		reach.end = MAX(reach.end, start + ALLOCATOR_REACH);
	}
	return reach;
}

struct unknown_entries unknown_entries_find(const struct code_reader *code,
					    const struct defined_entries *defined,
					    enum allocator_host host)
{
	SCOPED_LINKAGE struct linkage linkage = linkage_read(code);
	struct search search = { &linkage, defined, copy_finder_create(&linkage, defined, 0), host,
				 .reach = reach_of(defined) };

	for_each_symbol(each, code->elf)
		consider(&search, &each.symbol);
	for_each_symbol(each, has_inner(&search.found) ? code->elf : NULL)
		note_callers(&search, &each.symbol);
	copy_finder_destroy(search.finder);
	return search.found;
}

void unknown_entries_deinit(struct unknown_entries *unknown)
{
	for (size_t i = 0; i < unknown->count; i++)
		free(unknown->all[i].name);
	free(unknown->all);
}

static bool imports(const struct linkage *linkage, const char *name)
{
	for (const struct slot_table *table = linkage->tables;
	     table < linkage->tables + ARRAY_SIZE(linkage->tables); table++)
		for (size_t i = 0; i < table->count; i++)
			if (!table->all[i].address && !strcmp(table->all[i].name ?: "", name))
				return true;
	return false;
}

const struct unknown_entry *unknown_entry_imported(const struct unknown_entries *unknown, int fd)
{
	SCOPED_ELF Elf *elf = has_inner(unknown) ? elf_file_open(fd) : NULL;
	const struct code_reader code = { .elf = elf };

	if (!elf)
		return NULL;

	SCOPED_LINKAGE struct linkage linkage = linkage_read(&code);

	for (size_t i = 0; i < unknown->count; i++)
		if (unknown->all[i].is_inner && imports(&linkage, unknown->all[i].name))
			return &unknown->all[i];
	return NULL;
}
