/* Finding what a function's code refers to outside itself: the functions that it calls, and the
 * static data that it may change. Calls are followed through the linker's stubs and the global
 * offset table.
 *
 * This tells what a function is for when its name does not. No probe is placed by it, so unlike
 * probes/flow_graph.h it accepts any code, and guesses where it must. */
#pragma once

#include "user/base/memory.h"
#include "user/binary/code.h"

struct linkage {
	const struct code_reader *code;
	struct slot_table tables[2]; /* of .got and .got.plt */
};

#define SCOPED_LINKAGE __attribute__((cleanup(linkage_deinit)))

struct linkage linkage_read(const struct code_reader *code);
void linkage_deinit(struct linkage *linkage);

enum reference_kind {
	REFERS_TO_NOTHING,
	REFERS_TO_FUNCTION, /* a call, a jump, or the load of a function's address for either */
	REFERS_TO_VARIABLE, /* a store */
	REFERS_TO_OBJECT,   /* it takes the address of data that can be written */
};

struct reference {
	enum reference_kind kind;
	uint64_t operand; /* the address in the instruction, which may be a stub's or a slot's */
	struct destination to; /* where that leads */
	/* The reference does the function's work and does not only prepare for it: it is a store,
	 * an address that is stored through, or a call after which the function only returns. This
	 * is set only in the references that body_read() gives. */
	bool is_decisive;
};

struct reference reference_of(const struct linkage *linkage, const struct instruction *at);

/* One function's instructions, in the order of their addresses. */
struct body {
	struct body_step {
		uint64_t address;
		struct reference reference;
		uint64_t branch; /* the address in the function that it may jump to; or 0 */
		bool goes_on;	 /* the next instruction may run after it */
		bool leaves;	 /* it may return, or make a tail call */
	} * steps;
	size_t count;
	bool stores; /* it stores outside its own frame, as far as that shows */
	bool calls;
};

#define SCOPED_BODY SCOPED /* `steps` comes first */

/* Decodes FUNCTION, or only its first part if it is very long. Free `steps` afterwards. */
struct body body_read(const struct linkage *linkage, struct span function);

enum step_kind {
	STEP_NEUTRAL,
	STEP_WANTED,
	STEP_FORBIDDEN,
};

typedef enum step_kind reference_judge(void *context, const struct reference *reference);

enum paths {
	NO_PATH = 0,
	PATH_PAST_NOTHING = 1 << 0, /* one that passes no wanted reference */
	PATH_PAST_WANTED = 1 << 1,
};

/* The kinds of path that lead from the start of BODY to a way out, without passing a reference that
 * JUDGE calls STEP_FORBIDDEN. JUDGE is asked only about instructions that refer to something. */
enum paths body_paths(const struct body *body, reference_judge *judge, void *context);
