/* A buffer of code and data that is being built for a known address in another process.
 *
 * The buffer only grows, and each function that adds to it returns the address that the new bytes
 * will have in that process. An instruction that cannot be encoded, such as a jump whose target is
 * out of reach, marks the buffer as failed, so a caller may write everything and check once. */
#pragma once

#include "user/base/memory.h"

/* Set `base` and leave the rest zero. The caller frees `bytes`. */
struct assembler {
	uint64_t base;
	uint8_t *bytes;
	size_t size;
	bool failed;
};

static inline uint64_t assembler_here(const struct assembler *out)
{
	return out->base + out->size;
}

/* DATA may be NULL, for zeros. */
static inline uint64_t emit_data(struct assembler *out, const void *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		*APPEND(out->bytes, out->size) = data ? ((const uint8_t *)data)[i] : 0;
	return assembler_here(out) - size;
}

static inline void emit_byte(struct assembler *out, uint8_t byte)
{
	emit_data(out, &byte, 1);
}

/* Pads with breakpoints, and returns the aligned address. */
uint64_t emit_alignment(struct assembler *out, size_t alignment);
