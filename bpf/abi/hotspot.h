/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What a walk needs to know of one HotSpot JVM. User space reads it from the JVM's own tables. */
#pragma once

#include <linux/types.h>

#define MAX_CODE_HEAPS 4

/* Where a field is in its object. A size of 0 means that this JVM has no such field. */
struct jvm_field {
	__u16 offset;
	__u16 size;
};

struct code_heap {
	__u64 start, end;
	__u64 segment_map;
	__u64 segment_shift;
};

struct hotspot {
	__u64 code_start, code_end; /* the end is written last, and is 0 without a JVM */
	__u64 interpreter_start, interpreter_end;
	struct code_heap heaps[MAX_CODE_HEAPS];
	__u64 unloadings; /* the address of 32 bits that change before a class's memory is reused */
	__u64 symbol_mask; /* of a symbol's first word, the bits that never change */

	/* Compiled code. A handler of 4 bytes is an offset from the blob, and one of 8 an address.
	 */
	struct jvm_field block_used, header_size, frame_size, oop_maps, compile_id, original_pc;
	struct jvm_field deopt_handler, deopt_handle_handler;
	__u16 block_bytes, nmethod_bytes;

	/* From a method to its name and its class's. */
	struct jvm_field const_method, name_index, constants, pool_version, pool_holder, class_name;
	struct jvm_field symbol_length, symbol_body;
	__u16 const_method_bytes, pool_bytes;
	__s16 bytecode_pointer_at; /* from an interpreted frame's fp */
};

/* A Java frame is two words: its tag with an address, then a detail.
 *
 * FRAME_COMPILED     the return address; the compile id plus one, or 0 for a stub
 * FRAME_INTERPRETED  the Method; from the top, its fingerprint, the count of unloadings, and the
 *                    index of the bytecode
 *
 * Addresses are reused when code is flushed and classes are unloaded or redefined. The details
 * tell. A class that is deployed again may differ in its lines alone, which only the count shows.
 */
#define UNLOADINGS_BITS 20
#define BYTECODE_BITS 17
#define NO_BYTECODE ((1U << BYTECODE_BITS) - 1)

/* What reading the JVM's memory says of a return address or a Method. */
struct java_facts {
	__u64 bytecodes;
	__u64 id;	   /* the frame's detail, without the bytecode */
	__u32 frame_bytes; /* 0 for a stub that keeps a frame pointer */
	__s32 original_pc; /* from sp, if the address is a deoptimisation handler; else -1 */
};
