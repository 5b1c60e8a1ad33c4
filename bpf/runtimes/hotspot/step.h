/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* One step of a stack walk over HotSpot's frames, whether they are compiled, interpreted or stubs.
 *
 * All of them are in code that the JVM generates, its interpreter included. No rule is kept for
 * that code, as the compiler makes new addresses all the time and reuses old ones. */
#pragma once

#include "bpf/runtimes/hotspot/facts.h"
#include "bpf/runtimes/table.h"
#include "bpf/walk/native.h"

#define MAX_BYTECODES (1 << 16)

/* Where an interpreted frame has its caller's sp and its Method, in bytes from its fp. */
enum { CALLERS_SP_AT = -8, METHOD_AT = -24 };

/* Returns the facts about ADDRESS, from the cache or else from the JVM; NULL if they cannot be
 * read. */
WALK_STEP const struct java_facts *java_facts_of(struct walk_memory *memory,
						 struct target_memory *target,
						 const struct hotspot *jvm, __u64 address,
						 bool is_method)
{
	struct cached_facts *cached = walk_facts(memory, address);
	struct java_facts *facts = (struct java_facts *)cached->facts;

	if (!cached->is_filled && !read_java_facts(target, jvm, address, is_method, facts))
		return 0;
	cached->is_filled = true;
	/* Once they are read back from the cache, the verifier need not follow their values. */
	__asm__ volatile("" ::: "memory");
	return facts;
}

WALK_STEP enum walk_end leave_interpreted(struct walk_memory *memory, struct target_memory *target,
					  const struct hotspot *jvm, struct walk_registers *at,
					  __u64 frame[2])
{
	__u64 bytecode, method, callers_sp;
	const struct java_facts *facts;

	if (!walk_read(memory, at->fp + jvm->bytecode_pointer_at, &bytecode) ||
	    !walk_read(memory, at->fp + METHOD_AT, &method) ||
	    !walk_read(memory, at->fp + CALLERS_SP_AT, &callers_sp))
		return WALK_UNREADABLE;
	if (method > HIGHEST_USER_ADDRESS ||
	    !(facts = java_facts_of(memory, target, jvm, method, true)))
		return WALK_DEAD_END;
	/* For the length of a full collection, JDK 8 has the index in place of the pointer. */
	if (bytecode >= MAX_BYTECODES)
		bytecode -= facts->bytecodes;
	frame[0] = runtime_word(RUNTIME_hotspot, IS_INTERPRETED | method);
	frame[1] = facts->id << BYTECODE_BITS | (bytecode < MAX_BYTECODES ? bytecode : NO_BYTECODE);

	enum walk_end end = native_step(memory, at, FRAME_POINTER_RULE);

	/* An adapter may have put arguments between this frame and its caller's. */
	if (end == WALK_GOES_ON)
		at->sp = callers_sp;
	return end;
}

WALK_STEP enum walk_end hotspot_step(struct walk_memory *memory, struct target_memory *target,
				     const struct runtime_layout *layout, struct walk_registers *at,
				     __u64 *cursor, __u64 frame[2])
{
	const struct hotspot *jvm = (const struct hotspot *)layout;
	__u64 address = at->pc + 1;
	union rule rule = FRAME_POINTER_RULE;

	if (address >= jvm->interpreter_start && address < jvm->interpreter_end)
		return leave_interpreted(memory, target, jvm, at, frame);

	const struct java_facts *facts = java_facts_of(memory, target, jvm, address, false);

	if (!facts)
		return WALK_DEAD_END;
	if (facts->original_pc >= 0) {
		if (!walk_read(memory, at->sp + facts->original_pc, &address))
			return WALK_UNREADABLE;
		if (address == at->pc + 1 || !is_runtime_code(layout, address - 1))
			return WALK_DEAD_END;
		at->pc = address - 1;
		return WALK_GOES_ON;
	}
	frame[0] = runtime_word(RUNTIME_hotspot, address);
	frame[1] = facts->id;
	if (facts->frame_bytes)
		rule = (union rule){ .cfa_offset = (__s32)facts->frame_bytes,
				     .fp_offset = FRAME_POINTER_RULE.fp_offset,
				     .kind = RULE_FROM_SP };
	return native_step(memory, at, rule);
}
