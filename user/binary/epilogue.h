/* A rule for code that has no call frame information, found by reading on to its return. */
#pragma once

#include "bpf/abi/rules.h"
#include "user/binary/elf_file.h"

enum epilogue {
	EPILOGUE_FOUND,
	EPILOGUE_NONE,	  /* no path from here returns */
	EPILOGUE_UNKNOWN, /* some path could not be followed */
};

/* For a frame that is in a call or a system call, and will go on at RETURN_ADDRESS. */
enum epilogue epilogue_find(Elf *elf, uint64_t return_address, union rule *rule);

/* ADDRESS is a return address less one, or else that of an instruction that was interrupted. */
enum epilogue epilogue_find_anywhere(Elf *elf, uint64_t address, union rule *rule);

/* Whether the function at START sets up a frame pointer before ADDRESS. */
bool prologue_sets_fp(Elf *elf, uint64_t start, uint64_t address);
