/* Reading the names and lines of Java methods from a running JVM, with the methods that its
 * compiler has inlined. An nmethod is HotSpot's name for the compiled code of a method.
 *
 * The JVM may free a method at any time. So callers check, after reading, that what they read had
 * not been freed. */
#pragma once

#include "user/binary/cursor.h"
#include "user/runtimes/hotspot/jvm.h"
#include "user/runtimes/runtime.h"

/* A method, and the index of a bytecode in it. */
struct activation {
	uint64_t method;
	uint32_t bytecode; /* or NO_BYTECODE */
};

/* Fills ACTIVATIONS with the method calls that are in progress at a return ADDRESS in an nmethod,
 * innermost first. Returns how many there are, or 0 if they cannot be read. */
size_t methods_at(const struct jvm *jvm, uint64_t nmethod, uint64_t address,
		  struct activation activations[MAX_SITE_FRAMES]);

/* Whether the call that returns to ADDRESS was made with more on the stack than the nmethod's
 * frame, as a collector's barrier makes its calls. Then the frame's size does not lead to the
 * caller. Only for calls that have no bytecode: after others, what is popped is the frame itself.
 */
bool is_below_frame(const struct jvm *jvm, uint64_t address);

/* Returns the frame in FRAMES that names the activation's method and line, or 0 if the method
 * cannot be read. */
uint64_t method_frame(const struct jvm *jvm, struct activation activation,
		      struct runtime_frames *frames);

/* Reads a method's table of lines, in HotSpot's packed form. EXCLUDED is the JVM's excluded_bytes.
 * Returns 0 if it has no line for the bytecode. */
uint32_t packed_line(struct cursor *bytes, uint8_t excluded, uint32_t bytecode);
