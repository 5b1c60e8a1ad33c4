/* Where a function is led off to the gate.
 *
 * Exactly one instruction is replaced, by a jump that is no longer than it. So wherever a thread
 * stands, or a signal frame says that it stood, there is still an instruction, and nobody has to be
 * moved. It need not be the first: the gate can undo a prologue, and do it again.
 *
 * An instruction too short for a jump to the gate gets one to a trampoline: a jump in padding
 * nearby. */
#pragma once

#include "user/allocators/allocator_probes.h"
#include "user/base/error.h"
#include "user/binary/module.h"

#define MAX_DETOUR_STEPS 24
#define NEAR_CALL 0xe8

/* The gate's quick paths use these, in which no call passes or keeps anything. */
#define SCRATCH_REGISTERS (REGISTER_BIT(REGISTER_R10) | REGISTER_BIT(REGISTER_R11))

/* Addresses are the ELF file's. */
struct detour {
	const struct allocator_function *function;
	struct instruction steps[MAX_DETOUR_STEPS]; /* from the entry */
	size_t site;				    /* the step that is replaced */
	int comparison; /* the step to repeat, as the site needs its flags; or -1 */
	/* The first byte of the site stays, as a prefix that a jump ignores. Taking a uprobe off
	 * puts back the file's first byte, which must not spoil the jump. */
	bool keeps_prefix;
	/* The site is a call, and stays one, to the gate. So its first byte stays too, and the gate
	 * finds its return address on the stack. */
	bool keeps_call;
	uint64_t trampoline;	   /* or 0 */
	bool is_trampoline_in_fde; /* of the file's, as padding within a function is */
	/* The function may be the program's own, and its callers may have been compiled to rely on
	 * registers that it happens to leave alone. */
	bool keeps_scratch;
	bool jumps_to_hook; /* as in its gated_entry */
};

struct detours {
	struct detour *all;
	size_t count;
};

/* One for each function that the module's allocator must be watched at, or an error. `all` is to be
 * freed either way. */
struct error *detours_plan(struct module *module, struct detours *detours);
