/* A detour leads the calls of one function of an allocator off to a gate, and back.
 *
 * Exactly one instruction of the function, the site, is replaced by a jump that is no longer than
 * it. So wherever a thread stands, or a signal frame says that it stood, there is still an
 * instruction, and no thread has to be moved. The site need not be the first instruction: the gate
 * can undo the steps before it, and do them again.
 *
 * A site that is too short for a jump to the gate gets a short jump to a trampoline: a longer jump
 * that is written into padding nearby.
 *
 * user/gate/detour_plan.h chooses the site. The functions here know the machine's encodings: which
 * instructions can be replaced, what replaces them, and the code that the gate runs for them.
 *
 * A gate is the code that --fast maps into a target to sample its allocations (see
 * user/gate/gates.h). A step is one of the instructions from the function's entry to the site. */
#pragma once

#include "user/arch/frame_rows.h"
#include "user/arch/gate_abi.h"

#define MAX_DETOUR_STEPS 24

/* The plan for one function. Its addresses are those of the ELF file, not of the process. */
struct detour {
	const char *name;			    /* of the function */
	struct gated_entry entry;		    /* without its `original` */
	struct instruction steps[MAX_DETOUR_STEPS]; /* from the function's entry to the site */
	uint8_t code[MAX_DETOUR_STEPS][LONGEST_INSTRUCTION]; /* their bytes */
	size_t site; /* the index of the step that is replaced */
	/* The index of the step that the gate repeats because the site needs its flags; or -1. */
	int comparison;
	/* The site's first byte is not overwritten, and becomes a prefix that the jump ignores.
	 * Removing a uprobe writes the file's first byte back, which must not spoil the jump. */
	bool keeps_prefix;
	/* The site is a call, and is replaced by a call to the gate. So its first byte does not
	 * change either, and the gate finds the call's return address on the stack. */
	bool keeps_call;
	uint64_t trampoline; /* its address; 0 if the site jumps straight to the gate */
	/* The file's call frame information covers the trampoline, as it does within a function. */
	bool is_trampoline_in_fde;
	/* The gate must preserve the scratch registers. The function may be the program's own, and
	 * its callers may have been compiled to rely on registers that it happens to leave
	 * alone. */
	bool keeps_scratch;
};

enum jump_fit { JUMP_DOES_NOT_FIT, JUMP_TO_GATE, JUMP_TO_TRAMPOLINE };

/* Which jump can replace the site. IS_PROBED says that some tool is likely to put a uprobe there.
 * Sets `keeps_prefix` and `keeps_call`. */
enum jump_fit detour_fit_jump(struct detour *detour, bool is_probed);

/* How far the site's jump would have to go to a TRAMPOLINE; -1 if that is out of its reach. */
int detour_distance_to(const struct detour *detour, uint64_t trampoline);

/* Each puts into CODE a jump from ADDRESS to TARGET, and returns its length; or 0 if the target is
 * out of reach. */
size_t detour_write_jump(const struct detour *detour, uint8_t *code, uint64_t address,
			 uint64_t target);
size_t trampoline_write(uint8_t *code, uint64_t address, uint64_t target);

/* Returns the target of the jump to a gate that is in CODE and belongs at ADDRESS; 0 if LENGTH is
 * too short for such a jump. */
uint64_t jump_target(const uint8_t *code, size_t length, uint64_t address);

/* Whether CODE, which is at ADDRESS, looks like any of the jumps to TARGET that hooking libraries
 * write. */
bool hook_jumps_to(const uint8_t *code, size_t size, uint64_t address, uint64_t target);

/* For a function that only calls through a pointer in a structure: the offset of that pointer,
 * which is the first offset from a register that CODE uses; or 0. */
uint64_t forwarding_offset(const uint8_t *code, size_t size);

/* What is needed to write a gate's code for one detour. Nearly every call takes only the quick
 * path, which counts the bytes allocated, or checks in the filter (see gate_abi.h) that a released
 * block was not sampled. The other calls go on to the gate's C code. Addresses are the
 * process's. */
struct gate_paths {
	struct assembler *out;
	const struct detour *detour;
	uint64_t bias;		/* what is added to the file's addresses in the process */
	uint64_t enter;		/* the address at which the C code is entered */
	uint64_t slots, filter; /* the addresses of these arrays in the gate's state */
	/* Filled in with the call frame information for the written code. The caller frees it. */
	struct placed_row *rows;
	size_t row_count;
};

/* Writes the code, and returns the address that the site is to jump to. */
uint64_t gate_paths_write(struct gate_paths *paths);
