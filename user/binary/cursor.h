/* Reading little-endian numbers from bytes that cannot be trusted.
 *
 * A read past the end gives zero and marks the cursor as failed, as does every read after it. So a
 * parser may read a whole record, and check once. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *at;
	uint64_t left;
	bool failed;
};

/* Moves past LENGTH bytes, and returns a cursor over just those. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t length)
{
	struct cursor taken = { cursor->at, length, false };

	if (cursor->failed || length > cursor->left)
		return *cursor = (struct cursor){ .failed = true };
	if (length)
		cursor->at += length;
	cursor->left -= length;
	return taken;
}

/* A cursor over what follows the first OFFSET bytes. */
static inline struct cursor cursor_from(struct cursor cursor, uint64_t offset)
{
	cursor_take(&cursor, offset);
	return cursor;
}

/* An unsigned number of SIZE bytes. Only the low 64 bits of a longer one are returned. */
static inline uint64_t cursor_number(struct cursor *cursor, uint64_t size)
{
	struct cursor bytes = cursor_take(cursor, size);
	uint64_t number = 0;

	if (bytes.left)
		memcpy(&number, bytes.at,
		       bytes.left < sizeof(number) ? bytes.left : sizeof(number));
	return number;
}

/* One of DWARF's numbers of variable length. A negative one comes in two's complement. */
static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t number = 0, byte, shift = 0;

	do {
		byte = cursor_number(cursor, 1);
		number |= shift < 64 ? (byte & 0x7f) << shift : 0;
		shift += 7;
	} while (byte & 0x80);
	return is_signed && byte & 0x40 && shift < 64 ? number | UINT64_MAX << shift : number;
}

/* A table of DWARF begins with its length, whose form also tells how long the offsets in it are.
 * Moves past the table, and returns a cursor over its contents. */
static inline struct cursor cursor_take_table(struct cursor *cursor, unsigned *offset_size)
{
	uint64_t length = cursor_number(cursor, 4);

	*offset_size = length == UINT32_MAX ? 8 : 4;
	return cursor_take(cursor, *offset_size == 8 ? cursor_number(cursor, 8) : length);
}

/* Whether TEXT is among the bytes that are left. */
static inline bool cursor_has_text(struct cursor cursor, const char *text)
{
	return cursor.left && memmem(cursor.at, cursor.left, text, strlen(text));
}
