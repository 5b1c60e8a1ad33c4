/* One running HotSpot JVM: where its code is, and how its structures are laid out. */
#pragma once

#include "user/hotspot/tables.h"

/* A place in an nmethod: the address in one field, or else the blob's, plus the offsets in others.
 * Any of the fields may be absent. */
struct jvm_place {
	struct jvm_field base, offset, further;
};

#define REMEMBERED_FACTS 1024

/* A read costs a system call, and the same frames are on stack after stack. */
struct remembered_facts {
	uint64_t address, era;
	struct java_facts facts;
};

struct jvm {
	struct jvm_memory *memory;
	struct hotspot walk;

	/* For naming frames. */
	struct jvm_field blob_name, method;
	struct jvm_place code, pc_descs, pc_descs_end, scopes, metadata;
	struct jvm_field pc_offset, scope_offset;
	struct jvm_field code_size, flags, pool_length;
	struct jvm_field
		source_index; /* in the constant pool from 15 on, and before in the class */
	bool source_is_in_pool;
	uint32_t pc_desc_bytes;
	uint8_t excluded_bytes; /* 1 where packed numbers avoid the byte 0 */

	struct remembered_facts *remembered;
};

enum jvm_state { JVM_READY, JVM_STARTING, JVM_NOT_UNDERSTOOD };

/* *MISSING is set to what a JVM that is not understood lacks. */
enum jvm_state jvm_describe(struct jvm *jvm, struct tables *tables, const char **missing);

/* See struct hotspot. This refreshes the memory. */
uint32_t jvm_unloadings(const struct jvm *jvm);

/* 0 if it cannot be read, or this JVM has no such field. */
uint64_t jvm_value(const struct jvm *jvm, uint64_t object, struct jvm_field field);
