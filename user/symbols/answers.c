#include "user/symbols/answers.h"

#include <string.h>

/* An answer is its index and its count of sources, then for each a line, a function and a file.
 * A text is its length and its bytes. A count of 0 is the end. */

static void write_number(FILE *stream, uint32_t number)
{
	fwrite(&number, sizeof(number), 1, stream);
}

static void write_text(FILE *stream, const char *text)
{
	size_t length = text ? strnlen(text, MAX_TEXT_BYTES) : 0;

	write_number(stream, length);
	if (length)
		fwrite(text, 1, length, stream);
}

void answers_write(void *stream, size_t index, const struct source *sources, size_t count)
{
	write_number(stream, index);
	write_number(stream, count);
	for (size_t i = 0; i < count; i++) {
		write_number(stream, sources[i].line);
		write_text(stream, sources[i].function);
		write_text(stream, sources[i].file);
	}
}

void answers_write_end(FILE *stream)
{
	answers_write(stream, 0, NULL, 0);
}

static bool read_number(FILE *stream, uint32_t *number)
{
	return fread(number, sizeof(*number), 1, stream) == 1;
}

static bool read_text(FILE *stream, const char **text)
{
	uint32_t length;

	if (!read_number(stream, &length) || length > MAX_TEXT_BYTES)
		return false;
	if (!length)
		return true;

	char *bytes = xcalloc(length + 1, 1);

	*text = bytes;
	return fread(bytes, length, 1, stream) == 1;
}

static bool read_answer(FILE *stream, const struct lookup *lookup, uint32_t index, uint32_t count)
{
	struct source sources[MAX_INLINE_DEPTH] = { 0 };
	bool whole = true;

	for (uint32_t i = 0; whole && i < count; i++)
		whole = read_number(stream, &sources[i].line) &&
			read_text(stream, &sources[i].function) &&
			read_text(stream, &sources[i].file);
	if (whole)
		lookup->answer(lookup->context, index, sources, count);
	for (uint32_t i = 0; i < count; i++) {
		free((char *)sources[i].function);
		free((char *)sources[i].file);
	}
	return whole;
}

bool answers_read(FILE *stream, const struct lookup *lookup)
{
	uint32_t index, count;

	for (size_t left = lookup->count;
	     read_number(stream, &index) && read_number(stream, &count); left--) {
		if (!count)
			return true;
		if (!left || index >= lookup->count || count > MAX_INLINE_DEPTH ||
		    !read_answer(stream, lookup, index, count))
			break;
	}
	return false;
}
