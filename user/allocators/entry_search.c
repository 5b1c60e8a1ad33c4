#include "user/allocators/entry_search.h"

#include "user/base/memory.h"
#include "user/base/text.h"

#include <string.h>

#define LONGEST_NAME 80
#define MAX_DEFINED_ENTRIES 2048

/* A file may have a million symbols, so most are turned away at once. */
static bool may_matter(const char *name)
{
	return strnlen(name, LONGEST_NAME) < LONGEST_NAME &&
	       (starts_with(name, "_Z")
			? name[2] == 'n' || name[2] == 'd'
			: strstr(name, "alloc") || strstr(name, "free") ||
				  strstr(name, "memalign") || starts_with(name, "mi_") ||
				  starts_with(name, "__") || starts_with(name, "_rtld"));
}

static void add_entry(struct entry_search *search, const struct symbol *symbol,
		      struct named_entry named)
{
	if (named.entry && symbol->type == STT_FUNC && search->defined.count < MAX_DEFINED_ENTRIES)
		*APPEND(search->defined.all, search->defined.count) = (struct defined_entry){
			named.entry,	     named.allocator, symbol->name,
			symbol_span(symbol), symbol->binding,
		};
}

static void note_symbol(struct entry_search *search, const struct symbol *symbol)
{
	if (search->prefix) {
		add_entry(search, symbol,
			  (struct named_entry){ entry_with_prefix(symbol->name, search->prefix),
						NULL });
		return;
	}
	if (!may_matter(symbol->name))
		return;
	search->is_dynamic_linker |= !strcmp(symbol->name, "_rtld_global");
	rust_symbols_note(&search->rust, symbol);
	add_entry(search, symbol, entry_named(symbol->name));
	for (size_t i = 0; i < allocator_count; i++) {
		search->marked |= is_among(symbol->name, allocators[i].markers) << i;
		search->weakly_marked |= is_among(symbol->name, allocators[i].weak_markers) << i;
		search->hooked |= is_among(symbol->name, allocators[i].hook_markers) << i;
	}
}

bool entry_search_has(const struct entry_search *search, const struct allocator *allocator)
{
	return search->marked >> (allocator - allocators) & 1;
}

static const struct defined_entry *find_plain(const struct entry_search *search, const char *name)
{
	for (size_t i = 0; i < search->defined.count; i++) {
		const struct defined_entry *at = &search->defined.all[i];

		if (!at->allocator && !strcmp(at->symbol + strlen(search->prefix ?: ""), name))
			return at;
	}
	return NULL;
}

static void weigh_weak_markers(struct entry_search *search)
{
	const struct defined_entry *allocate = find_plain(search, "malloc");

	if (!allocate || allocate->binding != STB_GLOBAL)
		search->marked |= search->weakly_marked;
}

/* An allocator that is linked in under a prefix leaves the plain names to the C library. */
static const struct allocator *owner_of_plain_names(const struct entry_search *search)
{
	const struct allocator *first = NULL;

	for (const struct allocator *at = allocators; at < allocators + allocator_count; at++) {
		if (entry_search_has(search, at) && at->is_c_library &&
		    !find_plain(search, "mallocx"))
			return at;
		if (entry_search_has(search, at) && !first)
			first = at;
	}
	return first;
}

/* Without a marker, a file counts only if it offers both malloc and free to others. */
static bool is_allocator(const struct entry_search *search)
{
	const struct defined_entry *allocate = find_plain(search, "malloc");
	const struct defined_entry *release = find_plain(search, "free");

	return !search->is_dynamic_linker &&
	       (search->marked || (allocate && release && allocate->binding != STB_LOCAL &&
				   release->binding != STB_LOCAL));
}

/* libstdc++'s operators, linked in beside a C library's malloc, only call that. */
static bool replaces_malloc(const struct entry_search *search)
{
	const struct allocator *owner = search->plain_owner;

	return find_plain(search, "malloc") &&
	       !(owner && owner->is_c_library && search->marked == 1U << (owner - allocators));
}

static struct defined_entries those_that_count(const struct entry_search *search)
{
	const bool has_allocator = is_allocator(search), has_extras = replaces_malloc(search);
	const struct defined_entry *all = search->defined.all;
	struct defined_entries kept = { 0 };

	for_each_entry(entry)
		for (size_t i = 0; has_allocator && i < search->defined.count; i++)
			if (all[i].entry == entry &&
			    (all[i].allocator ? entry_search_has(search, all[i].allocator)
					      : has_extras || !(entry->flags & ENTRY_EXTRA)))
				*APPEND(kept.all, kept.count) = all[i];
	return kept;
}

struct entry_search entry_search_run(Elf *elf, const char *prefix)
{
	struct entry_search search = { .prefix = prefix };

	for_each_symbol(each, elf)
		note_symbol(&search, &each.symbol);
	weigh_weak_markers(&search);
	search.plain_owner = owner_of_plain_names(&search);

	struct defined_entry *found = search.defined.all;

	search.defined = those_that_count(&search);
	free(found);
	return search;
}
