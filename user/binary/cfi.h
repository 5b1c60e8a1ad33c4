/* A file's call frame information, boiled down to rules one address at a time. */
#pragma once

#include "bpf/abi/rules.h"

#include <stdbool.h>
#include <stdint.h>

struct cfi;

/* Reads nothing ahead. FD may be -1, or not an ELF file; it must stay open. */
struct cfi *cfi_open(int fd);
void cfi_close(struct cfi *cfi);

/* The rule for the frame whose pc is at the ELF address. Never RULE_NONE: where the file says
 * nothing its code is read, and failing that the frame pointer is followed. */
union rule cfi_rule(struct cfi *cfi, uint64_t address);

/* Only what the file states; RULE_NONE otherwise. */
union rule cfi_stated_rule(struct cfi *cfi, uint64_t address);
