/* Recognising our changes to a file's code, wherever that code has been copied to.
 *
 * A breakpoint of ours is the same as anybody else's, so only the code around it can show that
 * it is ours. A signature is a change together with that code. It matches where a long run of
 * bytes is as in the file, or, in the few instructions that a hooking library copies, where a
 * short run ends in a jump back to the original. Nothing here touches a process.
 *
 * A change is a breakpoint, or a jump to a gate. A gate is the code that --fast maps into a target
 * to sample its allocations (see user/gate/gates.h). */
#pragma once

#include "user/base/memory.h"

#define MAX_CHANGE_BYTES 8

/* How much of the code on either side of a change is kept. */
#define CONTEXT_BYTES 32
#define SIGNATURE_BYTES (CONTEXT_BYTES + MAX_CHANGE_BYTES + CONTEXT_BYTES)

struct change {
	uint64_t file_offset;
	uint8_t length;
	uint8_t bytes[MAX_CHANGE_BYTES];
	/* These bytes never run once the other changes are undone. So they get no signature, and
	 * only appear in those of their neighbours. */
	bool is_inert;
	/* For a jump, the distance in bytes from its first byte to its target in the gate. */
	int64_t reach;
};

/* The change itself begins at CONTEXT_BYTES in both arrays. */
struct signature {
	uint64_t file_offset;
	uint8_t original[SIGNATURE_BYTES];
	uint8_t changed[SIGNATURE_BYTES]; /* with the neighbouring changes too */
	uint64_t length;
	int64_t reach;
};

/* Makes the signatures for CHANGES to the open FILE, and returns how many there are. *SIGNATURES
 * gets an array of them, which the caller frees. */
size_t signatures_make(int file, const struct change *changes, size_t count,
		       struct signature **signatures);

/* Signatures, with an index for searching. The set is one allocation, which free() releases. */
struct signature_set {
	uint8_t first_bytes[256 / 8];
	uint8_t neighbours[8192 / 8]; /* by a hash of the two bytes before a change, or after it */
	struct signature_set *next;   /* these two are for an owner that shares sets */
	size_t users, count;
	struct signature all[];
};

struct signature_set *signature_set_create(const struct signature *signatures, size_t count);

/* A piece of a process's memory. */
struct excerpt {
	const uint8_t *bytes;
	size_t size;
	uint64_t address;
	uint64_t file_address; /* where the start of the original file is, for jumps back to it */
	bool has_saved_bytes; /* it is data, where a few bytes of code may be kept to be put back */
};

/* Returns the signature that matches at byte POSITION of the excerpt, whether or not its change has
 * been undone there; or NULL. */
const struct signature *signature_at(const struct signature_set *set, const struct excerpt *excerpt,
				     size_t position);

typedef void signature_visitor(void *context, const struct signature *signature, size_t position);

/* Visits each change that begins from FROM on and before TO, and has not been undone. */
void signatures_search(const struct signature_set *set, const struct excerpt *excerpt, size_t from,
		       size_t to, signature_visitor *visit, void *context);
