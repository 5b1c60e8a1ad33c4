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
 * instructions can be replaced, what replaces them, and the code that the gate runs for them. */
#pragma once

#include "user/arch/frame_rows.h"
#include "user/arch/gate_abi.h"

#define MAX_DETOUR_STEPS 24

/* Addresses are the ELF file's. */
struct detour {
	const char *name;			    /* of the function */
	struct gated_entry entry;		    /* without its `original` */
	struct instruction steps[MAX_DETOUR_STEPS]; /* from the function's entry to the site */
	uint8_t code[MAX_DETOUR_STEPS][LONGEST_INSTRUCTION]; /* their bytes */
	size_t site;					     /* the step that is replaced */
	int comparison; /* the step to repeat, as the site needs its flags; or -1 */
	/* The first byte of the site stays, as a prefix that a jump ignores. Taking a uprobe off
	 * puts back the file's first byte, which must not spoil the jump. */
	bool keeps_prefix;
	/* The site is a call, and stays one, to the gate. So its first byte stays too, and the gate
	 * finds its return address on the stack. */
	bool keeps_call;
	uint64_t trampoline;	   /* or 0 */
	bool is_trampoline_in_fde; /* an FDE of the file's covers it, as within a function */
	/* The function may be the program's own, and its callers may have been compiled to rely on
	 * registers that it happens to leave alone. */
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

/* Where such a jump to a gate leads; 0 if LENGTH is too short for one. */
uint64_t jump_target(const uint8_t *code, size_t length, uint64_t address);

/* Whether CODE, which is at ADDRESS, looks like any of the jumps to TARGET that hooking libraries
 * write. */
bool hook_jumps_to(const uint8_t *code, size_t size, uint64_t address, uint64_t target);

/* For a function that only calls through a pointer in a structure: the offset of that pointer,
 * which is the first offset from a register that CODE uses; or 0. */
uint64_t forwarding_offset(const uint8_t *code, size_t size);

/* The code that a gate has for one detour. Nearly every call takes only its quick path, which
 * counts the bytes or tests the filter. The other calls go on to the gate's C code. Addresses are
 * the process's. */
struct gate_paths {
	struct assembler *out;
	const struct detour *detour;
	uint64_t bias;		 /* of the function's file */
	uint64_t enter;		 /* of the C code */
	uint64_t slots, filter;	 /* in the gate's state */
	struct placed_row *rows; /* describe what is written, from its start; to be freed */
	size_t row_count;
};

/* Returns where the site is to jump to. */
uint64_t gate_paths_write(struct gate_paths *paths);
