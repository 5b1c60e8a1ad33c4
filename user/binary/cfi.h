/* The call frame information (CFI) in a file's .eh_frame section, turned into unwinding rules
 * one address at a time.
 *
 *     This gives only what the file states. A row that a rule cannot express becomes
 * RULE_UNFOLLOWED. frame_rules.h adds what can be learnt from the code. */
#pragma once

#include "user/binary/code_bytes.h"

struct cfi {
	Elf *elf;		       /* NULL if the file cannot be read */
	Dwarf_CFI *table;	       /* NULL if it has none */
	bool looked_for_musl, is_musl; /* kept for frame_rules.c */
};

/* Reads nothing ahead. FD may be -1, or not an ELF file; it must stay open. */
struct cfi *cfi_open(int fd);
void cfi_close(struct cfi *cfi);

/* Whether the file is a Go program, in which every function that has a frame keeps a pointer to it.
 */
bool cfi_is_go(const struct cfi *cfi);

/* Only what the file states; RULE_NONE otherwise. */
union rule cfi_stated_rule(struct cfi *cfi, uint64_t address);

/* Whether the file states that a function, or a thread, begins at ADDRESS. */
bool cfi_begins_function(const struct cfi *cfi, uint64_t address);
