#include "user/allocators/detect.h"

#include "user/allocators/entry_search.h"
#include "user/allocators/jump_targets.h"
#include "user/allocators/probe_plan.h"
#include "user/base/memory.h"
#include "user/base/text.h"

#include <string.h>
#include <sys/stat.h>

/* A jump, the linker's stub, and a landing pad before each. */
#define MAX_FORWARDING_STEPS 4

static const struct allocator *owner_of(const struct entry_search *search,
					const struct defined_entry *function)
{
	if (function->entry->flags & ENTRY_OF_RUST)
		return NULL;
	return function->allocator ?: search->plain_owner;
}

static void add_function(struct allocator_probes *probes, const struct entry_search *search,
			 const struct defined_entry *function)
{
	const struct allocator *owner = owner_of(search, function);

	*APPEND(probes->functions, probes->function_count) = (struct allocator_function){
		.entry = function->entry,
		.span = function->span,
		.has_hooks = owner && search->hooked >> (owner - allocators) & 1,
	};
}

static void add_untraced(struct allocator_probes *probes, const struct code_reader *code,
			 struct span function)
{
	sites_add_entry(&probes->untraced, code, function,
			(union site_shape){ { .kind = SITE_UNTRACED } });
}

static bool is_alias(const struct entry_search *search, const struct defined_entry *function)
{
	for (const struct defined_entry *other = search->defined.all; other < function; other++)
		if (other->span.start == function->span.start)
			return true;
	return false;
}

static bool is_plain_release(const struct entry *entry)
{
	return entry->role == ENTRY_RELEASE && entry->pointer == 1;
}

/* Where the code at ADDRESS goes next, if it does nothing else; or 0. */
static uint64_t pass_through(const struct code_reader *code, uint64_t address)
{
	struct instruction at;

	if (!code_decode(code, address, &at))
		return 0;
	if (at.flow == FLOW_JUMP || at.flow == FLOW_JUMP_THROUGH)
		return code_destination(code, &at).address;
	return at.only_computes && !at.writes ? address + at.length : 0;
}

/* A sized release is often just a jump to free, and a probe on it would only add a trap. */
static bool only_forwards(const struct entry_search *search, const struct code_reader *code,
			  const struct defined_entry *function)
{
	uint64_t address = is_plain_release(function->entry) ? function->span.start : 0;

	for (int i = 0;
	     i < MAX_FORWARDING_STEPS && address && (address = pass_through(code, address)); i++)
		for (const struct defined_entry *to = search->defined.all;
		     to < search->defined.all + search->defined.count; to++)
			if (to->span.start == address && address != function->span.start &&
			    is_plain_release(to->entry))
				return true;
	return false;
}

/* SPANS begins with one for the plain names and one for each allocator's prefixed ones, from the
 * first entry to the last. A scattered allocator's functions follow, one by one. */
static void add_code(struct spans *spans, const struct entry_search *search,
		     const struct code_reader *code, const struct defined_entry *function)
{
	const struct allocator *owner = owner_of(search, function);
	struct span *all =
		&spans->all[function->allocator ? function->allocator - allocators + 1 : 0];
	uint64_t next = function->span.start;

	if ((owner && owner->is_scattered) || function->entry->flags & ENTRY_OF_RUST) {
		*APPEND(spans->all, spans->count) = function->span;
		for (int i = 0; i < MAX_FORWARDING_STEPS && span_holds(function->span, next); i++)
			next = pass_through(code, next);
		if (next)
			jump_targets_add(spans, code, next);
	} else if (!(function->entry->flags & ENTRY_OUTLYING)) {
		all->start = MIN(all->start ?: UINT64_MAX, function->span.start);
		all->end = MAX(all->end, function->span.end);
	}
}

/* glibc's malloc and calloc jump to functions that lie before its first entry. */
static void add_nearby_jump_targets(struct allocator_probes *probes,
				    const struct entry_search *search,
				    const struct code_reader *code)
{
	const struct allocator *owner = search->plain_owner;

	if (!owner || !owner->is_c_library || owner->is_scattered)
		return;
	for (size_t i = 0; i < probes->function_count; i++)
		jump_targets_add_nearby(&probes->code, code, probes->functions[i].span);
}

static char *name_of(const struct entry_search *search, bool has_c_entries, bool has_rust,
		     const char *path)
{
	SCOPED char *names = NULL;

	for (const struct allocator *at = allocators; at < allocators + allocator_count; at++)
		if (entry_search_has(search, at))
			names = reconcat(names, names ?: "", names ? ", " : "", at->name, NULL);
	if (!names && has_c_entries)
		names = xasprintf("%smalloc of %s", search->prefix ?: "", path_name(path));
	if (has_rust)
		names = reconcat(names, names ?: "", names ? ", " : "", "Rust allocator", NULL);
	return text_printable(names);
}

/* "c" and "libc" both name libc.so.6, as in memleak. */
static bool is_object(int fd, const char *path, const char *object)
{
	const char *name = path_name(path);
	struct stat mapped, named;

	if (strchr(object, '/'))
		return !strcmp(path, object) ||
		       (!fstat(fd, &mapped) && !stat(object, &named) &&
			mapped.st_ino == named.st_ino && mapped.st_dev == named.st_dev);
	if (starts_with(name, "lib") && !starts_with(object, "lib") && !starts_with(name, object))
		name += strlen("lib");
	return starts_with(name, object) && strchr(".-", name[strlen(object)]);
}

static void add_functions(struct allocator_probes *probes, const struct entry_search *search,
			  const struct code_reader *code)
{
	const struct defined_entries *defined = &search->defined;

	while (probes->code.count <= allocator_count)
		*APPEND(probes->code.all, probes->code.count) = (struct span){ 0 };
	for (const struct defined_entry *at = defined->all; at < defined->all + defined->count;
	     at++) {
		if (is_alias(search, at) || only_forwards(search, code, at))
			continue;
		if (at->entry->flags & ENTRY_UNTRACEABLE)
			add_untraced(probes, code, at->span);
		else
			add_function(probes, search, at);
		add_code(&probes->code, search, code, at);
	}
	add_nearby_jump_targets(probes, search, code);
}

static enum allocator_host host_of(const struct allocator_probes *probes,
				   const struct entry_search *search)
{
	if (probes->is_whole_file)
		return ALLOCATOR_ALONE;
	return search->plain_owner && search->plain_owner->is_c_library ? ALLOCATOR_IN_C_LIBRARY
									: ALLOCATOR_IN_PROGRAM;
}

static void watch_unknown_entries(struct allocator_probes *probes,
				  const struct entry_search *search, const struct code_reader *code)
{
	probes->unknown = unknown_entries_find(code, &search->defined, host_of(probes, search));
	for (size_t i = 0; i < probes->unknown.count; i++)
		if (!probes->unknown.all[i].is_inner)
			add_untraced(probes, code, probes->unknown.all[i].span);
	probes->is_inlined = probes->unknown.has_more;
}

/* Returns whether there is one to probe. */
static bool add_rust_allocator(struct allocator_probes *probes, struct entry_search *search,
			       const struct code_reader *code)
{
	if (!rust_symbols_are_found(&search->rust))
		return false;
	probes->rust_entries = NEW_ARRAY(struct entry, MAX_RUST_ENTRIES);

	enum rust_allocator found =
		rust_allocator_find(code, &search->rust, &search->defined, probes->rust_entries);

	probes->is_inlined |= found == RUST_INLINED || found == RUST_RESIZES_UNSEEN;
	return found == RUST_OWN || found == RUST_RESIZES_UNSEEN;
}

static void plan(struct allocator_probes *probes, struct entry_search *search,
		 const struct code_reader *code, const char *path)
{
	const struct allocator *owner = search->plain_owner;
	const bool has_c_entries = search->defined.count;

	probes->is_in_table = search->marked || !has_c_entries;
	probes->is_glibc = owner && owner->is_glibc;
	probes->is_whole_file = search->marked && strstr(path_name(path), "malloc") &&
				starts_with(path_name(path), "lib");
	if (has_c_entries)
		watch_unknown_entries(probes, search, code);

	const bool has_rust = add_rust_allocator(probes, search, code);

	if (!search->defined.count)
		return;
	add_functions(probes, search, code);
	probe_plan(probes, code);
	if (probes->plain.count)
		probes->name = name_of(search, has_c_entries, has_rust, path);
}

void allocator_probes_find(int fd, const char *path, const struct allocator_choice *choice,
			   struct allocator_probes *probes)
{
	*probes = (struct allocator_probes){ 0 };
	if (choice->object && !is_object(fd, path, choice->object))
		return;

	SCOPED_ELF Elf *elf = elf_file_open(fd);
	struct entry_search search = entry_search_run(elf, choice->prefix);

	if (search.defined.count || rust_symbols_are_found(&search.rust)) {
		struct code_reader code = { elf, cfi_open(fd) };

		plan(probes, &search, &code, path);
		cfi_close(code.cfi);
	}
	free(search.defined.all);
}

const struct allocator_probes *module_allocator(struct module *module)
{
	/* Each new stack asks once for each frame, so the usual answer takes no lock. */
	if (module->allocator)
		return module->allocator;
	pthread_mutex_lock(&module->lock);
	if (!module->allocator) {
		struct allocator_probes *probes = NEW(struct allocator_probes);

		allocator_probes_find(module->fd, module->raw_path, module->choice, probes);
		module->deinit_allocator = allocator_probes_deinit;
		module->allocator = probes;
	}
	pthread_mutex_unlock(&module->lock);
	return module->allocator;
}
