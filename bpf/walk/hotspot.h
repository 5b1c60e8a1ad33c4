/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* One step of a walk over HotSpot's frames. Besides what native.h needs, the includer defines
 *
 *     static bool jvm_read(struct walk_memory *, __u64 address, void *into, __u32 size);
 *
 * and then java_facts_of(), which may answer from a cache. No rule is kept for this code: the
 * compiler makes new addresses all the time, and reuses old ones. */
#pragma once

#include "bpf/abi/cache.h"
#include "bpf/abi/hotspot.h"
#include "bpf/walk/native.h"

#define WALK_STEP static inline __attribute__((always_inline))

#define MAX_SEGMENT_HOPS 64
#define FINGERPRINTED_BYTES 48
#define FREE_SEGMENT 0xff
#define MAX_BYTECODES (1 << 16)
#define MAX_JAVA_FRAME_WORDS (1 << 20)

/* In an interpreted frame, from its fp. */
enum { CALLERS_SP_AT = -8, METHOD_AT = -24 };

static bool java_facts_of(struct walk_memory *memory, const struct hotspot *jvm, __u64 address,
			  bool is_method, struct java_facts *facts);

/* 0 if it cannot be read. These have no branches, as each would lengthen the verifier's work. */
WALK_STEP __u64 jvm_word(struct walk_memory *memory, __u64 address)
{
	__u64 word = 0;

	jvm_read(memory, address, &word, sizeof(word));
	return word;
}

WALK_STEP __u64 jvm_field(struct walk_memory *memory, __u64 object, struct jvm_field field)
{
	/* Objects are aligned. */
	__u64 word = jvm_word(memory, (object + field.offset) & ~7ULL) >> (field.offset & 7) * 8;

	return word & ~(~0ULL << (field.size * 4 & 63) << (field.size * 4 & 63));
}

WALK_STEP bool is_java_code(const struct hotspot *jvm, __u64 pc)
{
	return pc + 1 >= jvm->code_start && pc + 1 < jvm->code_end;
}

/* The CodeBlob that holds ADDRESS, or 0. Each segment's byte says how far to go back. */
WALK_STEP __u64 find_blob(struct walk_memory *memory, const struct hotspot *jvm, __u64 address)
{
	const struct code_heap *heap = jvm->heaps;

	while (address - heap->start >= heap->end - heap->start)
		if (++heap == jvm->heaps + MAX_CODE_HEAPS)
			return 0;

	__u64 start = heap->start, map = heap->segment_map, shift = heap->segment_shift & 63;
	__u64 segment = (address - start) >> shift;

	for (int hops = 0; hops < MAX_SEGMENT_HOPS; hops++) {
		__u8 back;

		if (!jvm_read(memory, map + segment, &back, 1) || back == FREE_SEGMENT)
			return 0;
		if (!back) {
			__u64 block = start + (segment << shift);

			return jvm_field(memory, block, jvm->block_used) ? block + jvm->block_bytes
									 : 0;
		}
		segment -= back;
	}
	return 0;
}

WALK_STEP bool is_handler(struct walk_memory *memory, __u64 blob, struct jvm_field field,
			  __u64 address)
{
	__u64 value = jvm_field(memory, blob, field);

	return value == address || value == address - blob;
}

WALK_STEP bool read_code_facts(struct walk_memory *memory, const struct hotspot *jvm, __u64 address,
			       struct java_facts *facts)
{
	__u64 blob = find_blob(memory, jvm, address);

	if (!blob)
		return false;

	__u64 words = jvm_field(memory, blob, jvm->frame_size);

	*facts = (struct java_facts){ .frame_bytes = words < MAX_JAVA_FRAME_WORDS ? words * 8 : 0,
				      .original_pc = -1 };
	if (jvm_field(memory, blob, jvm->header_size) != jvm->nmethod_bytes) {
		/* HotSpot never walks a stub that has no maps, so its size may be off. */
		if (!jvm_field(memory, blob, jvm->oop_maps))
			facts->frame_bytes = 0;
		return true;
	}
	facts->id = jvm_field(memory, blob, jvm->compile_id) + 1;
	if (is_handler(memory, blob, jvm->deopt_handler, address) ||
	    is_handler(memory, blob, jvm->deopt_handle_handler, address))
		facts->original_pc = (__s32)jvm_field(memory, blob, jvm->original_pc);
	return true;
}

/* A symbol's address is reused too, and its random hash may have only 16 bits. So a class's name
 * counts by its text as well, from the end, where the names of generated classes differ. */
WALK_STEP bool fingerprint(struct walk_memory *memory, const struct hotspot *jvm, __u64 symbol,
			   __u64 *hash)
{
	__u64 length = jvm_field(memory, symbol, jvm->symbol_length), word;

	if (!jvm_read(memory, symbol, &word, sizeof(word)))
		return false;
	*hash = hash_in(hash_in(*hash, symbol), word & jvm->symbol_mask);
	for (__u64 back = 8; back <= FINGERPRINTED_BYTES; back += 8) {
		__u64 is_text = (back - 1 - length) >> 63;

		__asm__("" : "+r"(is_text));
		*hash = hash_in(*hash, is_text * jvm_word(memory, symbol + jvm->symbol_body.offset +
									  length - back));
	}
	return true;
}

WALK_STEP bool read_method_facts(struct walk_memory *memory, const struct hotspot *jvm,
				 __u64 method, struct java_facts *facts)
{
	__u64 const_method = jvm_field(memory, method, jvm->const_method);
	__u64 pool = jvm_field(memory, const_method, jvm->constants);
	__u64 holder = jvm_field(memory, pool, jvm->pool_holder);
	__u64 name_index = jvm_field(memory, const_method, jvm->name_index);
	__u64 name = jvm_word(memory, pool + jvm->pool_bytes + name_index * 8);
	__u64 hash =
		hash_in(hash_in(const_method, name), jvm_word(memory, name) & jvm->symbol_mask);

	if (!fingerprint(memory, jvm, jvm_field(memory, holder, jvm->class_name), &hash))
		return false;
	hash = hash_in(hash_in(hash, pool), jvm_field(memory, pool, jvm->pool_version));
	*facts = (struct java_facts){
		.bytecodes = const_method + jvm->const_method_bytes,
		.id = hash >> (BYTECODE_BITS + UNLOADINGS_BITS) << UNLOADINGS_BITS |
		      jvm_word(memory, jvm->unloadings) % (1 << UNLOADINGS_BITS),
		.original_pc = -1,
	};
	return true;
}

WALK_STEP enum walk_end leave_interpreted(struct walk_memory *memory, const struct hotspot *jvm,
					  struct walk_registers *at, __u64 frame[2])
{
	__u64 bytecode, method, callers_sp;
	struct java_facts facts;

	if (!walk_read(memory, at->fp + jvm->bytecode_pointer_at, &bytecode) ||
	    !walk_read(memory, at->fp + METHOD_AT, &method) ||
	    !walk_read(memory, at->fp + CALLERS_SP_AT, &callers_sp))
		return WALK_UNREADABLE;
	if (method > HIGHEST_USER_ADDRESS || !java_facts_of(memory, jvm, method, true, &facts))
		return WALK_DEAD_END;
	/* For the length of a full collection, JDK 8 has the index in place of the pointer. */
	if (bytecode >= MAX_BYTECODES)
		bytecode -= facts.bytecodes;
	frame[0] = (__u64)FRAME_INTERPRETED << FRAME_TAG_SHIFT | method;
	frame[1] = facts.id << BYTECODE_BITS | (bytecode < MAX_BYTECODES ? bytecode : NO_BYTECODE);

	enum walk_end end = native_step(memory, at, FRAME_POINTER_RULE);

	/* An adapter may have put arguments between this frame and its caller's. */
	if (end == WALK_GOES_ON)
		at->sp = callers_sp;
	return end;
}

/* Moves AT, which is in Java code, to the caller. FRAME[0] stays 0 if there is no frame to list. */
WALK_STEP enum walk_end hotspot_step(struct walk_memory *memory, const struct hotspot *jvm,
				     struct walk_registers *at, __u64 frame[2])
{
	__u64 address = at->pc + 1;
	union rule rule = FRAME_POINTER_RULE;
	struct java_facts facts;

	frame[0] = frame[1] = 0;
	if (address >= jvm->interpreter_start && address < jvm->interpreter_end)
		return leave_interpreted(memory, jvm, at, frame);
	if (!java_facts_of(memory, jvm, address, false, &facts))
		return WALK_DEAD_END;
	if (facts.original_pc >= 0) {
		if (!walk_read(memory, at->sp + facts.original_pc, &address))
			return WALK_UNREADABLE;
		if (address == at->pc + 1 || !is_java_code(jvm, address - 1))
			return WALK_DEAD_END;
		at->pc = address - 1;
		return WALK_GOES_ON;
	}
	frame[0] = (__u64)FRAME_COMPILED << FRAME_TAG_SHIFT | address;
	frame[1] = facts.id;
	if (facts.frame_bytes)
		rule = (union rule){ .cfa_offset = (__s32)facts.frame_bytes,
				     .fp_offset = FRAME_POINTER_RULE.fp_offset,
				     .kind = RULE_FROM_SP };
	return native_step(memory, at, rule);
}
