/* The call frame information (CFI) in a file's .eh_frame section, turned into unwinding rules one
 * address at a time.
 *
 * A rule says how to get from a frame to its caller (bpf/abi/rules.h). This gives only what the
 * file states. A row that a rule cannot express becomes RULE_UNFOLLOWED. frame_rules.h adds what
 * can be learnt from the code. */
#pragma once

#include "user/binary/code_bytes.h"

struct cfi {
	Elf *elf;		       /* NULL if the file cannot be read */
	Dwarf_CFI *table;	       /* NULL if it has none */
	bool looked_for_musl, is_musl; /* kept for frame_rules.c */
};

/* Parses no rules in advance. FD may be -1, or not an ELF file. It must stay open until
 * cfi_close(). */
struct cfi *cfi_open(int fd);
void cfi_close(struct cfi *cfi);

/* Whether the file is a Go program, in which every function that has a frame keeps a pointer to it.
 */
bool cfi_is_go(const struct cfi *cfi);

/* Returns the rule that the file states for an ELF address, or RULE_NONE if it states none. */
union rule cfi_stated_rule(struct cfi *cfi, uint64_t address);

/* Whether the file states that a function, or a thread, begins at ADDRESS. */
bool cfi_begins_function(const struct cfi *cfi, uint64_t address);
