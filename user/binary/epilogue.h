/* Guessing the unwinding rule of a frame by reading the code forwards to the function's return,
 * for code that has no call frame information.
 *
 * Unlike prologue.h, this need not know where the function starts. But it is only a guess: not
 * every call that never returns can be recognised, and the code after one may lead to the return
 * of another function. */
#pragma once

#include "user/binary/code_bytes.h"

enum epilogue {
	EPILOGUE_FOUND,
	EPILOGUE_NONE,	    /* no path from here returns */
	EPILOGUE_ELSEWHERE, /* it restores the frame pointer, but takes the stack pointer from
			       elsewhere */
	EPILOGUE_SWITCHES, /* it keeps no frame pointer, and goes back to another stack to return */
	EPILOGUE_UNKNOWN,  /* some path could not be followed */
};

/* Guesses *RULE for a frame whose next instruction is at NEXT. IN_CALL says that NEXT is a return
 * address. */
enum epilogue epilogue_find(const struct code_bytes *code, uint64_t next, bool in_call,
			    union rule *rule);
