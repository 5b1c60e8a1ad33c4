/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What a stack walk needs to know of one HotSpot JVM, and how it records a Java frame.
 *
 * User space reads the offsets from the JVM's own tables, once the JVM has started. They do not
 * change after that. */
#pragma once

#include "bpf/abi/runtimes.h"

#define MAX_CODE_HEAPS 4

/* Where a field is in its object. A size of 0 means that this JVM has no such field. */
struct jvm_field {
	__u16 offset;
	__u16 size;
};

struct code_heap {
	__u64 start, end;
	__u64 segment_map;   /* the address of a table with a byte for each segment */
	__u64 segment_shift; /* a segment has 1 << segment_shift bytes */
};

struct hotspot {
	struct runtime_layout runtime; /* its epoch is the count of unloaded classes */
	__u64 interpreter_start, interpreter_end;
	struct code_heap heaps[MAX_CODE_HEAPS];
	__u64 symbol_mask; /* the bits of a Symbol's first word that never change */

	/* The fields that describe compiled code. A deoptimisation handler's field holds an offset
	 * from the CodeBlob if it has 4 bytes, and an address if it has 8. */
	struct jvm_field block_used, header_size, frame_size, oop_maps, compile_id, original_pc;
	struct jvm_field deopt_handler, deopt_handle_handler;
	__u16 block_bytes, nmethod_bytes;

	/* The fields that lead from a Method to its name and to the name of its class. */
	struct jvm_field const_method, name_index, constants, pool_version, pool_holder, class_name;
	struct jvm_field symbol_length, symbol_body;
	__u16 const_method_bytes, pool_bytes;
	__s16 bytecode_pointer_at; /* in bytes from an interpreted frame's fp */
};

_Static_assert(sizeof(struct hotspot) <= sizeof(union published_layout), "BPF must get all of it");

/* The two words of a Java frame have:
 *
 * compiled     the return address; the compile id plus one, or 0 for a stub
 * interpreted  IS_INTERPRETED and the Method; from the top, its fingerprint, the count of unloaded
 *              classes, and the index of the bytecode
 *
 * Addresses are reused when code is flushed and when classes are unloaded or redefined, and the
 * second word then differs. A class that is deployed again may differ in its lines alone, which
 * only the count shows. */
#define IS_INTERPRETED (1ULL << (RUNTIME_ID_SHIFT - 1))
#define UNLOADINGS_BITS 20
#define BYTECODE_BITS 17
#define NO_BYTECODE ((1U << BYTECODE_BITS) - 1)

/* What reading the JVM's memory says of a return address or a Method. */
struct __attribute__((may_alias)) java_facts {
	__u64 bytecodes;   /* the address of a Method's first bytecode */
	__u64 id;	   /* the frame's second word, without the bytecode */
	__u32 frame_bytes; /* 0 for a stub that keeps a frame pointer */
	/* If the address is a deoptimisation handler, the offset from sp at which the real return
	 * address is saved; else -1. */
	__s32 original_pc;
};
