#include "user/runtimes/hotspot/tables.h"

#include "user/base/memory.h"
#include "user/base/text.h"

#include <string.h>

#define MAX_ENTRIES 4096
#define NAME_BYTES 96
#define EXPORT_PREFIX "gHotSpotVM"

/* The exported words that say where the tables are, and how their entries are laid out. */
#define EXPORTS(X)                     \
	X(Structs)                     \
	X(StructEntryArrayStride)      \
	X(StructEntryTypeNameOffset)   \
	X(StructEntryFieldNameOffset)  \
	X(StructEntryTypeStringOffset) \
	X(StructEntryOffsetOffset)     \
	X(StructEntryAddressOffset)    \
	X(Types)                       \
	X(TypeEntryArrayStride)        \
	X(TypeEntryTypeNameOffset)     \
	X(TypeEntrySizeOffset)

#define EXPORT_INDEX(name) EXPORT_##name,
enum export { EXPORTS(EXPORT_INDEX) EXPORT_COUNT };

/* A field, or a type. */
struct entry {
	char *name;
	uint64_t type_name; /* the address of the field's */
	uint64_t value;	    /* its offset, or the type's size */
	uint64_t address;   /* of a static field */
};

struct tables {
	struct target_memory *memory;
	uint64_t bias;
	uint64_t exports[EXPORT_COUNT];
	struct entry *entries;
	size_t count;
	const char *missing;
};

static uint64_t word_at(const struct tables *tables, uint64_t address)
{
	uint64_t word;

	return target_read(tables->memory, address, &word, sizeof(word)) ? word : 0;
}

static void note_export(void *context, const struct symbol *symbol)
{
#define EXPORT_NAME(name) #name,
	static const char *const names[] = { EXPORTS(EXPORT_NAME) };
	struct tables *tables = context;

	for (size_t i = 0; i < EXPORT_COUNT && starts_with(symbol->name, EXPORT_PREFIX); i++)
		if (!strcmp(symbol->name + strlen(EXPORT_PREFIX), names[i]))
			tables->exports[i] = word_at(tables, tables->bias + symbol->address);
}

static uint64_t member(const struct tables *tables, uint64_t entry, enum export offset)
{
	return word_at(tables, entry + tables->exports[offset]);
}

static bool name_in(const struct tables *tables, uint64_t entry, enum export offset, char *name)
{
	return target_read_text(tables->memory, member(tables, entry, offset), name, NAME_BYTES);
}

/* Each table ends with an entry that has no name. */
static void read_entries(struct tables *tables)
{
	char type[NAME_BYTES], field[NAME_BYTES];

	for (uint64_t at = tables->exports[EXPORT_Structs];
	     tables->count < MAX_ENTRIES &&
	     name_in(tables, at, EXPORT_StructEntryTypeNameOffset, type) &&
	     name_in(tables, at, EXPORT_StructEntryFieldNameOffset, field);
	     at += tables->exports[EXPORT_StructEntryArrayStride])
		*APPEND(tables->entries, tables->count) = (struct entry){
			xasprintf("%s.%s", type, field),
			member(tables, at, EXPORT_StructEntryTypeStringOffset),
			member(tables, at, EXPORT_StructEntryOffsetOffset),
			member(tables, at, EXPORT_StructEntryAddressOffset),
		};
	for (uint64_t at = tables->exports[EXPORT_Types];
	     tables->count < MAX_ENTRIES &&
	     name_in(tables, at, EXPORT_TypeEntryTypeNameOffset, type);
	     at += tables->exports[EXPORT_TypeEntryArrayStride])
		*APPEND(tables->entries, tables->count) = (struct entry){
			.name = xstrdup(type),
			.value = member(tables, at, EXPORT_TypeEntrySizeOffset),
		};
}

struct tables *tables_read(struct target_memory *memory, Elf *library, uint64_t bias)
{
	struct tables *tables = NEW(struct tables);

	tables->memory = memory;
	tables->bias = bias;
	elf_file_symbols(library, note_export, tables);
	read_entries(tables);
	return tables;
}

void tables_destroy(struct tables *tables)
{
	for (size_t i = 0; i < tables->count; i++)
		free(tables->entries[i].name);
	free(tables->entries);
	free(tables);
}

static const struct entry *find(const struct tables *tables, const char *names)
{
	for (size_t length; *names; names += length + (names[length] == '|')) {
		length = strcspn(names, "|");
		for (const struct entry *entry = tables->entries;
		     entry < tables->entries + tables->count; entry++)
			if (!strncmp(entry->name, names, length) && !entry->name[length])
				return entry;
	}
	return NULL;
}

static struct entry need(struct tables *tables, const char *names)
{
	const struct entry *entry = find(tables, names);

	if (entry)
		return *entry;
	tables->missing = tables->missing ?: names;
	return (struct entry){ 0 };
}

/* Widths differ between versions, so each comes from the field's type. */
static uint64_t size_of_type(const struct tables *tables, const char *type)
{
	if (strchr(type, '*'))
		return sizeof(void *);

	const struct entry *entry =
		find(tables, starts_with(type, "volatile ") ? type + strlen("volatile ") : type);

	return entry ? entry->value : 0;
}

struct jvm_field tables_field(struct tables *tables, const char *names)
{
	struct entry entry = need(tables, names);
	char type[NAME_BYTES];

	target_read_text(tables->memory, entry.type_name, type, sizeof(type));

	uint64_t size = size_of_type(tables, type);

	/* A field of unknown width would read as 0. One without a type is only a place. */
	if (!size && entry.type_name)
		tables->missing = tables->missing ?: names;
	return (struct jvm_field){ entry.value, MIN(size, sizeof(uint64_t)) };
}

uint64_t tables_static(struct tables *tables, const char *names)
{
	return need(tables, names).address;
}

uint64_t tables_size(struct tables *tables, const char *names)
{
	return need(tables, names).value;
}

bool tables_have(const struct tables *tables, const char *names)
{
	return find(tables, names);
}

const char *tables_missing(const struct tables *tables)
{
	return tables->missing;
}
