/* A file's call frame information, boiled down to rules one address at a time. */
#pragma once

#include "bpf/abi/rules.h"
#include "user/binary/code_bytes.h"

#include <stdbool.h>
#include <stdint.h>

struct cfi;

/* Reads nothing ahead. FD may be -1, or not an ELF file; it must stay open. */
struct cfi *cfi_open(int fd);
void cfi_close(struct cfi *cfi);

/* The rule for the frame whose pc is at the ELF address, if the file leaves no doubt of it.
 * RULE_NONE otherwise. Unless the frame was INTERRUPTED there, the pc is a return address less one.
 */
union rule cfi_rule(struct cfi *cfi, uint64_t address, bool interrupted);

/* What the function's code does from its symbol on; or RULE_NONE. That is right if it was called,
 * but runtimes also have symbols on code that they jump to with a frame in place. */
union rule cfi_prologue_rule(struct cfi *cfi, uint64_t address);

/* Whether a return address, less one, was put on the stack by hand and not by a call. That is how
 * the first function of a fiber is started. CALLEE is the pc of the frame that would return there,
 * if that is in the same file; CALLEE_ELSEWHERE if it is in another; or CALLEE_UNKNOWN. */
#define CALLEE_UNKNOWN 0
#define CALLEE_ELSEWHERE UINT64_MAX
bool cfi_is_planted(struct cfi *cfi, uint64_t address, uint64_t callee);

/* Whether the file is a Go program, in which every function that has a frame keeps a pointer to it.
 */
bool cfi_is_go(const struct cfi *cfi);

/* The code around an ELF address. It lasts as long as CFI. */
struct code_bytes cfi_code(const struct cfi *cfi, uint64_t address);

/* Only what the file states; RULE_NONE otherwise. */
union rule cfi_stated_rule(struct cfi *cfi, uint64_t address);
