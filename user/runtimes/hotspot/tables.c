#include "user/runtimes/hotspot/tables.h"

#include "user/base/text.h"

#include <string.h>

#define MAX_ENTRIES 4096
#define NAME_BYTES 96

/* The words with this prefix say where the tables are, and how their entries are laid out. */
#define EXPORT_PREFIX "gHotSpotVM"
#define EXPORT(name) tables_size(tables, EXPORT_PREFIX name)

static uint64_t word_at(const struct tables *tables, uint64_t address)
{
	return target_read_number(tables->memory, address, sizeof(uint64_t));
}

static void add(struct tables *tables, const char *name, struct table_entry entry)
{
	uint64_t key = hash_add_text(0, name);

	if (tables->entries.table.count < MAX_ENTRIES && !MAP_FIND(&tables->entries, key))
		MAP_PUT(&tables->entries, key, entry);
}

static bool name_at(const struct tables *tables, uint64_t pointer, char *name)
{
	return target_read_text(tables->memory, word_at(tables, pointer), name, NAME_BYTES);
}

/* Each table ends with an entry that has no name. */
void tables_read(struct tables *tables, Elf *library)
{
	char name[2 * NAME_BYTES];

	for_each_symbol(each, library)
		if (starts_with(each.symbol.name, EXPORT_PREFIX))
			add(tables, each.symbol.name,
			    (struct table_entry){
				    .value = word_at(tables, tables->bias + each.symbol.address) });
	for (uint64_t i = 0, at = EXPORT("Structs");
	     i < MAX_ENTRIES && name_at(tables, at + EXPORT("StructEntryTypeNameOffset"), name) &&
	     name_at(tables, at + EXPORT("StructEntryFieldNameOffset"),
		     stpcpy(name + strlen(name), "."));
	     i++, at += EXPORT("StructEntryArrayStride"))
		add(tables, name,
		    (struct table_entry){
			    word_at(tables, at + EXPORT("StructEntryTypeStringOffset")),
			    word_at(tables, at + EXPORT("StructEntryOffsetOffset")),
			    word_at(tables, at + EXPORT("StructEntryAddressOffset")) });
	for (uint64_t i = 0, at = EXPORT("Types");
	     i < MAX_ENTRIES && name_at(tables, at + EXPORT("TypeEntryTypeNameOffset"), name);
	     i++, at += EXPORT("TypeEntryArrayStride"))
		add(tables, name,
		    (struct table_entry){
			    .value = word_at(tables, at + EXPORT("TypeEntrySizeOffset")) });
	tables->missing =
		NULL; /* without an export there are no entries, and one of those will tell */
}

static const struct table_entry *find(const struct tables *tables, const char *names)
{
	SCOPED char *copy = xstrdup(names);
	const struct table_entry *entry = NULL;

	for (char *rest = copy; rest && !entry;)
		entry = MAP_FIND(&tables->entries, hash_add_text(0, strsep(&rest, "|")));
	return entry;
}

static struct table_entry need(struct tables *tables, const char *names)
{
	const struct table_entry *entry = find(tables, names);

	if (entry)
		return *entry;
	tables->missing = tables->missing ?: names;
	return (struct table_entry){ 0 };
}

/* Widths differ between versions, so each comes from the field's type. */
static uint64_t size_of_type(const struct tables *tables, const char *type)
{
	if (strchr(type, '*'))
		return sizeof(void *);

	const struct table_entry *entry =
		find(tables, starts_with(type, "volatile ") ? type + strlen("volatile ") : type);

	return entry ? entry->value : 0;
}

struct jvm_field tables_field(struct tables *tables, const char *names)
{
	struct table_entry entry = need(tables, names);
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
