#include "user/base/text.h"

#include "user/base/memory.h"

#include <locale.h>
#include <pthread.h>
#include <string.h>
#include <wchar.h>

static bool is_continuation(unsigned char byte)
{
	return (byte & 0xc0) == 0x80;
}

static bool is_harmless(uint32_t code)
{
	/* clang-format off */
	static const struct {
		uint32_t first, last;
	} refused[] = {
		{ 0, 0x1f }, { 0x7f, 0x9f },                /* controls */
		{ 0x2028, 0x2029 },                         /* line separators */
		{ 0x61c, 0x61c }, { 0x200e, 0x200f },       /* marks of direction */
		{ 0x202a, 0x202e }, { 0x2066, 0x2069 },     /* changes of direction */
		{ 0xd800, 0xdfff }, { 0x110000, UINT32_MAX }, /* not characters */
	};
	/* clang-format on */

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		if (code >= refused[i].first && code <= refused[i].last)
			return false;
	return true;
}

/* The bytes of the character at TEXT, or 0 if they are not its shortest form. */
static size_t decode(const char *text, uint32_t *code)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = __builtin_clz(~((uint32_t)(unsigned char)*text << 24));

	*code = *text & (0x7f >> length);
	if (length == 1 || length > 4)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if (!is_continuation(text[i]))
			return 0;
		*code = *code << 6 | (text[i] & 0x3f);
	}
	return *code >= smallest[length] ? MAX(length, 1) : 0;
}

char *text_printable(const char *text)
{
	char *copy = xmalloc(strlen(text) * 4 + 1), *out = copy;

	while (*text) {
		uint32_t code;
		size_t length = decode(text, &code);

		if (length && is_harmless(code)) {
			out = mempcpy(out, text, length);
			text += length;
		} else {
			out += snprintf(out, 5, "\\x%02x", (unsigned char)*text++);
		}
	}
	*out++ = '\0';
	return xrealloc(copy, out - copy);
}

static locale_t unicode; /* null on a system without it */

static void load_unicode(void)
{
	unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

/* Reports are UTF-8 whatever the user's locale is, so that is not asked. */
static size_t columns_of(uint32_t code)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	if (code < 0x80)
		return 1;
	pthread_once(&once, load_unicode);

	locale_t before = uselocale(unicode);
	int columns = wcwidth((wchar_t)code);

	uselocale(before);
	return columns < 0 ? 1 : columns;
}

struct text_extent text_fit(const char *text, size_t columns)
{
	struct text_extent extent = { 0 };

	while (text[extent.bytes]) {
		uint32_t code;
		size_t length = decode(text + extent.bytes, &code), width = columns_of(code);

		if (width > columns - extent.columns)
			break;
		extent.bytes += MAX(length, 1);
		extent.columns += width;
	}
	return extent;
}

size_t text_width(const char *text)
{
	size_t ascii = 0;

	while ((signed char)text[ascii] > 0)
		ascii++;
	return ascii + text_fit(text + ascii, SIZE_MAX).columns;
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

bool starts_with_any(const char *text, const char *const *starts)
{
	for (; text && *starts; starts++)
		if (starts_with(text, *starts))
			return true;
	return false;
}

bool is_among(const char *name, const char *const *names)
{
	for (; name && *names; names++)
		if (!strcmp(name, *names))
			return true;
	return false;
}
