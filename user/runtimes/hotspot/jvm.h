/* The description of one running HotSpot JVM: where its code is, and where the fields of its
 * structures are. It is made once, when the JVM has started, and hides the differences between
 * versions of the JDK from the code that reads frames. */
#pragma once

#include "user/runtimes/hotspot/tables.h"

/* A place in an nmethod: the address in one field, or else the blob's, plus the offsets in others.
 * Any of the fields may be absent. */
struct jvm_place {
	struct jvm_field base, offset, further;
};

struct jvm {
	struct hotspot walk; /* first, as this part goes to BPF */
	struct target_memory *memory;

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
};

/* As struct runtime's describe. DESCRIPTION is the start of a struct jvm. */
bool jvm_describe(struct runtime_layout *description, struct target_memory *memory, Elf *library,
		  uint64_t bias, const char **missing);

/* 0 if it cannot be read, or this JVM has no such field. */
uint64_t jvm_value(const struct jvm *jvm, uint64_t object, struct jvm_field field);
