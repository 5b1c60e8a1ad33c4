/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reading a HotSpot JVM's memory, to learn what a return address or a Method stands for.
 *
 * BPF does so for the size of a frame, and for a value that changes if the code is replaced. User
 * space reads the same value again after it has named the frame, to check that it named the right
 * code. Whoever includes this first defines target_read(): see bpf/runtimes/steps.h. */
#pragma once

#include "bpf/runtimes/hotspot/layout.h"

#define WALK_STEP static inline __attribute__((always_inline))

#define MAX_SEGMENT_HOPS 64
#define FINGERPRINTED_BYTES 48
#define FREE_SEGMENT 0xff
#define MAX_JAVA_FRAME_WORDS (1 << 20)

/* Returns the word at ADDRESS in the JVM, or 0 if it cannot be read. This function and the next
 * have no branches, as each branch would lengthen the verifier's work. */
WALK_STEP __u64 jvm_word(struct target_memory *memory, __u64 address)
{
	__u64 word = 0;

	target_read(memory, address, &word, sizeof(word));
	return word;
}

WALK_STEP __u64 jvm_field(struct target_memory *memory, __u64 object, struct jvm_field field)
{
	/* Objects are aligned. */
	__u64 word = jvm_word(memory, (object + field.offset) & ~7ULL) >> (field.offset & 7) * 8;

	return word & ~(~0ULL << (field.size * 4 & 63) << (field.size * 4 & 63));
}

/* Returns the address of the CodeBlob that holds ADDRESS, or 0. A code heap is divided into
 * segments, and its segment map has a byte for each that says how many segments to go back towards
 * the start of the blob. */
WALK_STEP __u64 find_blob(struct target_memory *memory, const struct hotspot *jvm, __u64 address)
{
	const struct code_heap *heap = jvm->heaps;

	while (address - heap->start >= heap->end - heap->start)
		if (++heap == jvm->heaps + MAX_CODE_HEAPS)
			return 0;

	__u64 start = heap->start, map = heap->segment_map, shift = heap->segment_shift & 63;
	__u64 segment = (address - start) >> shift;

	for (int hops = 0; hops < MAX_SEGMENT_HOPS; hops++) {
		__u8 back;

		if (!target_read(memory, map + segment, &back, 1) || back == FREE_SEGMENT)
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

WALK_STEP bool is_handler(struct target_memory *memory, __u64 blob, struct jvm_field field,
			  __u64 address)
{
	__u64 value = jvm_field(memory, blob, field);

	return value == address || value == address - blob;
}

WALK_STEP bool read_code_facts(struct target_memory *memory, const struct hotspot *jvm,
			       __u64 address, struct java_facts *facts)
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

/* Mixes the JVM's Symbol at SYMBOL into HASH, or returns false if it cannot be read. The address of
 * a Symbol can be reused, and its random hash may have only 16 bits. So the end of its text is
 * mixed in too, which is where the names of generated classes differ. */
WALK_STEP bool fingerprint(struct target_memory *memory, const struct hotspot *jvm, __u64 symbol,
			   __u64 *hash)
{
	__u64 length = jvm_field(memory, symbol, jvm->symbol_length), word;

	if (!target_read(memory, symbol, &word, sizeof(word)))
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

WALK_STEP bool read_method_facts(struct target_memory *memory, const struct hotspot *jvm,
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
		      jvm_word(memory, jvm->runtime.epoch_at) % (1 << UNLOADINGS_BITS),
		.original_pc = -1,
	};
	return true;
}

WALK_STEP bool read_java_facts(struct target_memory *memory, const struct hotspot *jvm,
			       __u64 address, bool is_method, struct java_facts *facts)
{
	return (is_method ? read_method_facts : read_code_facts)(memory, jvm, address, facts);
}
