/* The description of one running HotSpot JVM: where its code is, and where the fields of its
 * structures are. It is made once, when the JVM has started, and hides the differences between
 * versions of the JDK from the code that reads frames. */
#pragma once

#include "user/runtimes/hotspot/tables.h"

/* How to find a part of an nmethod, which is HotSpot's record of a compiled method: add the values
 * of the fields `offset` and `further` to that of `base`. A JVM may lack any of the three. Without
 * `base`, the nmethod's own address is used. */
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
	/* The source file's name. From JDK 15 on it is in the constant pool, and before in the
	 * class. */
	struct jvm_field source_index;
	bool source_is_in_pool;
	uint32_t pc_desc_bytes;
	uint8_t excluded_bytes; /* 1 if this JVM's variable-length integers never use the byte 0 */
};

/* HotSpot's `describe` callback, of runtimes/runtime.h. DESCRIPTION is the start of a struct jvm.
 */
bool jvm_describe(struct runtime_layout *description, struct target_memory *memory, Elf *library,
		  uint64_t bias, const char **missing);

/* 0 if it cannot be read, or this JVM has no such field. */
uint64_t jvm_value(const struct jvm *jvm, uint64_t object, struct jvm_field field);
