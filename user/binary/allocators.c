#include "user/binary/allocators.h"

#include "user/base/memory.h"
#include "user/base/text.h"
#include "user/binary/probe_plan.h"

#include <string.h>
#include <sys/stat.h>

#define LONGEST_NAME 48

/* A jump, the linker's stub, and an endbr64 before each. */
#define MAX_FORWARDING_STEPS 4

/* An entry that the file defines. */
struct function {
	const struct entry *entry;
	const struct allocator *allocator; /* that its prefix belongs to; NULL if it has none */
	const char *symbol;
	struct span span;
	unsigned char binding;
};

struct search {
	const char *prefix; /* the only one, if the user gave it */
	struct function *functions;
	size_t count;
	uint32_t marked, weakly_marked, hooked; /* a bit for each of the allocators */
	bool is_dynamic_linker;
};

/* A file may have a million symbols, so most are turned away at once. */
static bool may_matter(const char *name)
{
	return strnlen(name, LONGEST_NAME) < LONGEST_NAME &&
	       (starts_with(name, "_Z")
			? name[2] == 'n' || name[2] == 'd'
			: strstr(name, "alloc") || strstr(name, "free") ||
				  strstr(name, "memalign") || starts_with(name, "mi_") ||
				  starts_with(name, "__libc_") || starts_with(name, "__dls") ||
				  starts_with(name, "_rtld"));
}

static void match_entry(struct search *search, const struct symbol *symbol, const char *prefix,
			const struct allocator *allocator)
{
	if (!prefix || symbol->type != STT_FUNC || !starts_with(symbol->name, prefix))
		return;
	for (const struct entry *entry = entries; entry < entries + entry_count; entry++)
		if (!strcmp(symbol->name + strlen(prefix), entry->name) &&
		    (*prefix || !(entry->flags & ENTRY_PREFIXED)) &&
		    search->count < 8 * entry_count)
			*APPEND(search->functions, search->count) = (struct function){
				entry,
				allocator,
				symbol->name,
				{ symbol->address, symbol->address + symbol->size },
				symbol->binding,
			};
}

static bool is_among(const char *name, const char *const *names)
{
	while (*names && strcmp(name, *names) != 0)
		names++;
	return *names;
}

static void note_symbol(void *context, const struct symbol *symbol)
{
	struct search *search = context;

	if (search->prefix) {
		match_entry(search, symbol, search->prefix, NULL);
		return;
	}
	if (!may_matter(symbol->name))
		return;
	search->is_dynamic_linker |= !strcmp(symbol->name, "_rtld_global");
	match_entry(search, symbol, "", NULL);
	for (size_t i = 0; i < allocator_count; i++) {
		search->marked |= is_among(symbol->name, allocators[i].markers) << i;
		search->weakly_marked |= is_among(symbol->name, allocators[i].weak_markers) << i;
		search->hooked |= is_among(symbol->name, allocators[i].hook_markers) << i;
		for (size_t prefix = 0; prefix < MAX_PREFIXES; prefix++)
			match_entry(search, symbol, allocators[i].prefixes[prefix], &allocators[i]);
	}
}

static bool is_marked(const struct search *search, const struct allocator *allocator)
{
	return search->marked >> (allocator - allocators) & 1;
}

static const struct function *find_plain(const struct search *search, const char *name)
{
	for (size_t i = 0; i < search->count; i++)
		if (!search->functions[i].allocator &&
		    !strcmp(search->functions[i].entry->name, name))
			return &search->functions[i];
	return NULL;
}

static const struct function *find_symbol(const struct search *search, const char *symbol)
{
	for (size_t i = 0; i < search->count; i++)
		if (!strcmp(search->functions[i].symbol, symbol))
			return &search->functions[i];
	return NULL;
}

static void weigh_weak_markers(struct search *search)
{
	const struct function *allocate = find_plain(search, "malloc");

	if (!allocate || allocate->binding != STB_GLOBAL)
		search->marked |= search->weakly_marked;
}

/* An allocator that is linked in under a prefix leaves the plain names to the C library. */
static const struct allocator *owner_of_plain_names(const struct search *search)
{
	const struct allocator *first = NULL;

	for (const struct allocator *at = allocators; at < allocators + allocator_count; at++) {
		if (is_marked(search, at) && at->is_c_library && !find_plain(search, "mallocx"))
			return at;
		if (is_marked(search, at) && !first)
			first = at;
	}
	return first;
}

/* Without a marker, a file counts only if it offers both malloc and free to others. */
static bool is_allocator(const struct search *search)
{
	const struct function *allocate = find_plain(search, "malloc");
	const struct function *release = find_plain(search, "free");

	return !search->is_dynamic_linker &&
	       (search->marked || (allocate && release && allocate->binding != STB_LOCAL &&
				   release->binding != STB_LOCAL));
}

static bool is_wanted(const struct search *search, const struct function *function)
{
	const struct allocator *owner = owner_of_plain_names(search);

	if (function->allocator)
		return is_marked(search, function->allocator);
	/* libstdc++'s operators, linked in beside a C library's malloc, only call that. */
	return !(function->entry->flags & ENTRY_OPERATOR) ||
	       (find_plain(search, "malloc") &&
		!(owner && owner->is_c_library && search->marked == 1U << (owner - allocators)));
}

/* An allocator of the user's own may be C++, whatever its functions are called. */
static bool may_throw(const struct search *search, const struct function *function, Elf *elf)
{
	if (function->entry->role == ENTRY_RELEASE)
		return false;
	for (size_t i = 0; i < search->count; i++)
		if (search->functions[i].span.start == function->span.start &&
		    search->functions[i].entry->flags & ENTRY_THROWS)
			return true;
	return search->prefix && elf_file_may_throw(elf);
}

static uint64_t stand_in_for(const struct allocator_probes *probes, const struct search *search,
			     const struct function *function)
{
	for (const struct stand_in *at = stand_ins; at < stand_ins + stand_in_count; at++) {
		const struct function *throwing = find_symbol(search, at->throwing);
		const struct function *stand_in = find_symbol(search, at->name);

		if (throwing && stand_in && throwing->span.start == function->span.start &&
		    (probes->is_whole_file || !at->needs_own_file))
			return stand_in->span.start;
	}
	return 0;
}

static void add_function(struct allocator_probes *probes, const struct search *search,
			 const struct code_reader *code, const struct function *function)
{
	const struct entry *entry = function->entry;
	const struct allocator *owner = function->allocator ?: owner_of_plain_names(search);
	bool has_hooks = owner && search->hooked >> (owner - allocators) & 1;
	bool self_contained = owner && owner->self_contained;
	bool throws = may_throw(search, function, code->elf);

	*APPEND(probes->functions, probes->function_count) = (struct allocator_function){
		.entry = entry,
		.span = function->span,
		.may_throw = throws,
		.is_direct = entry->flags & ENTRY_DIRECT && self_contained,
		.has_hooks = has_hooks,
		.stand_in = throws ? stand_in_for(probes, search, function) : 0,
	};
}

static int by_entry(const void *left, const void *right)
{
	return COMPARE(((const struct function *)left)->entry,
		       ((const struct function *)right)->entry);
}

static bool is_alias(const struct search *search, const struct function *function)
{
	for (const struct function *other = search->functions; other < function; other++)
		if (other->span.start == function->span.start && is_wanted(search, other))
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
static bool only_forwards(const struct search *search, const struct code_reader *code,
			  const struct function *function)
{
	uint64_t address = is_plain_release(function->entry) ? function->span.start : 0;

	for (int i = 0;
	     i < MAX_FORWARDING_STEPS && address && (address = pass_through(code, address)); i++)
		for (const struct function *to = search->functions;
		     to < search->functions + search->count; to++)
			if (to->span.start == address && address != function->span.start &&
			    is_plain_release(to->entry) && is_wanted(search, to))
				return true;
	return false;
}

/* SPANS begins with one for the plain names and one for each allocator's prefixed ones, from the
 * first entry to the last. A scattered allocator's functions follow, one by one. */
static void add_code(struct spans *spans, const struct search *search,
		     const struct code_reader *code, const struct function *function)
{
	const struct allocator *owner = function->allocator ?: owner_of_plain_names(search);
	struct span *all =
		&spans->all[function->allocator ? function->allocator - allocators + 1 : 0];
	uint64_t next = function->span.start;

	if (owner && owner->is_scattered) {
		*APPEND(spans->all, spans->count) = function->span;
		for (int i = 0; i < MAX_FORWARDING_STEPS && span_holds(function->span, next); i++)
			next = pass_through(code, next);
		if (next)
			cores_add(spans, code, next);
	} else if (!(function->entry->flags & ENTRY_OUTLYING)) {
		all->start = MIN(all->start ?: UINT64_MAX, function->span.start);
		all->end = MAX(all->end, function->span.end);
	}
}

/* glibc's malloc and calloc jump to functions that lie before its first entry. */
static void add_nearby_cores(struct allocator_probes *probes, const struct search *search,
			     const struct code_reader *code)
{
	const struct allocator *owner = owner_of_plain_names(search);

	if (!owner || !owner->is_c_library || owner->is_scattered)
		return;
	for (size_t i = 0; i < probes->function_count; i++)
		cores_add_nearby(&probes->code, code, probes->functions[i].span);
}

static char *name_of(const struct search *search, const char *path)
{
	char *names = NULL;

	for (const struct allocator *at = allocators; at < allocators + allocator_count; at++)
		if (is_marked(search, at))
			names = reconcat(names, names ?: "", names ? ", " : "", at->name, NULL);
	if (!names)
		names = xasprintf("%smalloc of %s", search->prefix ?: "", path_name(path));

	SCOPED char *raw = names;

	return text_printable(raw);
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

void allocator_probes_find(int fd, const char *path, const struct allocator_choice *choice,
			   struct allocator_probes *probes)
{
	SCOPED_ELF Elf *elf = elf_file_open(fd);
	struct search search = { .prefix = choice->prefix };

	*probes = (struct allocator_probes){ 0 };
	if (!choice->object || is_object(fd, path, choice->object))
		elf_file_symbols(elf, note_symbol, &search);
	weigh_weak_markers(&search);
	if (is_allocator(&search)) {
		struct code_reader code = { elf, cfi_open(fd) };
		const struct allocator *owner = owner_of_plain_names(&search);

		probes->is_in_table = search.marked;
		probes->is_glibc = owner && owner->is_c_library && owner->self_contained;
		probes->is_whole_file = search.marked && strstr(path_name(path), "malloc") &&
					starts_with(path_name(path), "lib");
		while (probes->code.count <= allocator_count)
			*APPEND(probes->code.all, probes->code.count) = (struct span){ 0 };
		SORT(search.functions, search.count, by_entry);
		for (size_t i = 0; i < search.count; i++) {
			if (!is_wanted(&search, &search.functions[i]) ||
			    is_alias(&search, &search.functions[i]) ||
			    only_forwards(&search, &code, &search.functions[i]))
				continue;
			add_function(probes, &search, &code, &search.functions[i]);
			add_code(&probes->code, &search, &code, &search.functions[i]);
		}
		add_nearby_cores(probes, &search, &code);
		probe_plan(probes, &code);
		cfi_close(code.cfi);
	}
	if (probes->plain.count)
		probes->name = name_of(&search, path);
	free(search.functions);
}

void allocator_probes_deinit(struct allocator_probes *probes)
{
	free(probes->name);
	free(probes->code.all);
	free(probes->entry_code.all);
	free(probes->shared_calls.all);
	for (size_t i = 0; i < probes->departure_count; i++)
		free(probes->departures[i].name);
	free(probes->departures);
	free(probes->functions);
	free(probes->tuned.all);
	free(probes->plain.all);
}

bool allocator_holds(const struct allocator_probes *probes, uint64_t address, size_t run)
{
	/* tcmalloc wraps the program's own mmap calls too, in fewer frames than this. */
	const size_t own_call_frames = 3;

	return probes->is_whole_file ? run >= own_call_frames : spans_hold(&probes->code, address);
}
