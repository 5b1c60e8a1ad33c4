/* The unwinding rule for an address in a file, from the file's call frame information where that
 * is enough, and from its code where it is not.
 *
 *     The code shows what call frame information often leaves out: that a frame is a signal's, or
 * the first of a program, a thread or a fiber. Rules that are only likely are left to unwind/,
 * which can test them on a stack. */
#pragma once

#include "user/binary/cfi.h"

/* The rule for the frame whose pc is at the ELF address, if the file leaves no doubt of it.
 * RULE_NONE otherwise. Unless the frame was INTERRUPTED there, the pc is a return address less one.
 */
union rule frame_rule(struct cfi *cfi, uint64_t address, bool interrupted);

/* Returns the rule found by following the function's code from its symbol to ADDRESS, or RULE_NONE.
 * That rule is right if the function was called, but runtimes also have symbols on code that they
 * jump to with a frame in place. */
union rule frame_rule_from_prologue(struct cfi *cfi, uint64_t address);

/* frame_is_planted() tells whether a return address, given less one as ADDRESS, was put on the
 * stack by hand and not by a call. That is how the first function of a fiber is started. CALLEE is
 * the pc of the frame that would return there, if that is in the same file; CALLEE_ELSEWHERE if it
 * is in another; or CALLEE_UNKNOWN. */
#define CALLEE_UNKNOWN 0
#define CALLEE_ELSEWHERE UINT64_MAX
bool frame_is_planted(struct cfi *cfi, uint64_t address, uint64_t callee);
