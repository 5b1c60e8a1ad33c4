#include "user/base/text.h"

#include "user/base/memory.h"

#include <string.h>

static bool is_continuation(unsigned char byte)
{
	return (byte & 0xc0) == 0x80;
}

static bool is_harmless(uint32_t code)
{
	static const struct {
		uint32_t first, last;
	} refused[] = {
		{ 0, 0x1f },	    { 0x7f, 0x9f },	/* controls */
		{ 0x2028, 0x202e }, { 0x2066, 0x2069 }, /* line separators, direction overrides */
		{ 0xd800, 0xdfff }, { 0x110000, UINT32_MAX }, /* not characters */
	};

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		if (code >= refused[i].first && code <= refused[i].last)
			return false;
	return true;
}

/* The bytes of the character at TEXT, or 0 if it must be escaped. */
static size_t harmless_length(const unsigned char *text)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = __builtin_clz(~((uint32_t)*text << 24));
	uint32_t code = *text & (0x7f >> length);

	if (length == 1 || length > 4)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if (!is_continuation(text[i]))
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	return code >= smallest[length] && is_harmless(code) ? MAX(length, 1) : 0;
}

char *text_printable(const char *text)
{
	const unsigned char *in = (const unsigned char *)text;
	char *copy = xmalloc(strlen(text) * 4 + 1), *out = copy;

	while (*in) {
		size_t length = harmless_length(in);

		if (length) {
			out = mempcpy(out, in, length);
			in += length;
		} else {
			out += snprintf(out, 5, "\\x%02x", *in++);
		}
	}
	*out++ = '\0';
	return xrealloc(copy, out - copy);
}

size_t text_width(const char *text)
{
	size_t width = 0;

	for (; *text; text++)
		width += !is_continuation(*text);
	return width;
}

const char *text_at(const char *text, size_t index)
{
	for (; *text; text++)
		if (!is_continuation(*text) && !index--)
			break;
	return text;
}

void text_copy(char *to, size_t size, const char *text)
{
	size_t length = strnlen(text, size - 1);

	while (length && is_continuation(text[length]))
		length--;
	*(char *)mempcpy(to, text, length) = '\0';
}

const char *path_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}
