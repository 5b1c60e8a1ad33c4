/* The tables in which HotSpot describes its own C++ structures to debuggers: the offset and width
 * of each field, the address of each static one, and the size of each type.
 *
 * libjvm exports them even when it is stripped. They are copied from the running JVM, so no offset
 * is compiled into allocbpf. */
#pragma once

#include "bpf/runtimes/hotspot/layout.h"
#include "user/binary/elf_file.h"
#include "user/runtimes/target_memory.h"

struct tables;

/* BIAS is how far the library is from its ELF addresses. Tables that cannot be read are empty. */
struct tables *tables_read(struct target_memory *memory, Elf *library, uint64_t bias);
void tables_destroy(struct tables *tables);

/* NAMES are "Type.field", or "Type" for a size, with | between those of different versions.
 * The first that is needed and not found is kept, and 0 returned. */
struct jvm_field tables_field(struct tables *tables, const char *names);
uint64_t tables_static(struct tables *tables, const char *names); /* its address */
uint64_t tables_size(struct tables *tables, const char *names);

bool tables_have(const struct tables *tables, const char *names);

/* The NAMES of the first that was not found; or NULL. */
const char *tables_missing(const struct tables *tables);
