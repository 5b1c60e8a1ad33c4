/* The tables in which HotSpot describes its own C++ structures to debuggers: the offset and width
 * of each field, the address of each static one, and the size of each type.
 *
 * libjvm exports them even when it is stripped. They are copied from the running JVM, so no offset
 * is compiled into allocbpf. */
#pragma once

#include "bpf/runtimes/hotspot/layout.h"
#include "user/base/hash_table.h"
#include "user/binary/elf_file.h"
#include "user/runtimes/target_memory.h"

/* A field, a type, or an exported word. */
struct table_entry {
	uint64_t type_name; /* the address of the name of the field's type */
	uint64_t value;	    /* the field's offset, the type's size, or the word */
	uint64_t address;   /* of a static field */
};

/* Set the first two members, and leave the rest zero. To free the struct's memory, clear
 * `entries`. */
struct tables {
	struct target_memory *memory;
	uint64_t bias;			      /* how far libjvm is from its ELF addresses */
	HASH_MAP(struct table_entry) entries; /* by the hash of the name */
	/* The NAMES of the first entry that was needed and not found; or NULL. */
	const char *missing;
};

/* Tables that cannot be read stay empty. */
void tables_read(struct tables *tables, Elf *library);

/* NAMES are "Type.field", or "Type" for a size, with | between those of different versions.
 * These return 0 for one that is not found. */
struct jvm_field tables_field(struct tables *tables, const char *names);
uint64_t tables_static(struct tables *tables, const char *names); /* its address */
uint64_t tables_size(struct tables *tables, const char *names);

bool tables_have(const struct tables *tables, const char *names);
