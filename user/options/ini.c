#include "user/options/ini.h"

#include "user/base/memory.h"
#include "user/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <string.h>

#define MAX_FILE_BYTES (256 * KIB)

/* With those that come from pasting: no-break and zero-width spaces, and byte-order marks. */
static const char *const blanks[] = { " ",    "\t",	"\r",	  "\n",	   "\f",
				      "\x1a", "\u00a0", "\u200b", "\ufeff" };

static const struct quotes {
	const char *open, *close;
} quotes[] = { { "\"", "\"" }, { "'", "'" }, { "\u201c", "\u201d" }, { "\u2018", "\u2019" } };

static bool is_utf16(const char *bytes)
{
	return starts_with(bytes, "\xff\xfe") || starts_with(bytes, "\xfe\xff");
}

/* NULL if it is not valid. */
static char *from_utf16(char *bytes, size_t *length)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	size_t room = 2 * *length;

	if (converter == (iconv_t)-1)
		return NULL;

	char *text = xcalloc(1, room + 1), *end = text;

	if (iconv(converter, &bytes, length, &end, &room) == (size_t)-1) {
		free(text);
		text = end = NULL;
	}
	iconv_close(converter);
	*length = text ? end - text : 0;
	return text;
}

struct error *text_file_read(const char *path, char **text)
{
	/* A pipe with no writer must not hold a reload up. */
	SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	SCOPED char *bytes = xmalloc(MAX_FILE_BYTES + 2);
	size_t length = 0;
	ssize_t got = fd < 0 || fcntl(fd, F_SETFL, 0) ? -1 : 1;

	while (got > 0 && (got = read(fd, bytes + length, MAX_FILE_BYTES + 1 - length)) > 0)
		length += got;
	if (got < 0)
		return error_from_errno("Check its name and its permissions.", "cannot read %s",
					path);
	if (length > MAX_FILE_BYTES)
		return error_usage("Check its name.",
				   "%s is too large to be the file that is meant", path);
	bytes[length] = '\0';

	SCOPED char *whole = is_utf16(bytes) ? from_utf16(bytes, &length) : xstrdup(bytes);

	if (!whole || strlen(whole) != length)
		return error_usage("Save it as UTF-8.", "%s is not text", path);
	*text = xstrdup(whole + (starts_with(whole, "\ufeff") ? strlen("\ufeff") : 0));
	return NULL;
}

/* Of the blank that TEXT starts with; or 0. */
static size_t blank_length(const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(blanks); i++)
		if (starts_with(text, blanks[i]))
			return strlen(blanks[i]);
	return 0;
}

static char *skip_blanks(char *text)
{
	while (blank_length(text))
		text += blank_length(text);
	return text;
}

static char *trim(char *text)
{
	char *start = skip_blanks(text), *end = start;

	for (char *next = start; *next; next = skip_blanks(next))
		end = ++next;
	*end = '\0';
	return start;
}

static const struct quotes *opening(const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(quotes); i++)
		if (starts_with(text, quotes[i].open))
			return &quotes[i];
	return NULL;
}

char *text_unwrap(char *text)
{
	text = trim(text);

	const struct quotes *pair = opening(text);
	char *close = pair ? strstr(text + strlen(pair->open), pair->close) : NULL;

	if (!close || close[strlen(pair->close)])
		return text;
	*close = '\0';
	return text + strlen(pair->open);
}

static bool is_spent(const char *rest)
{
	return !*rest || *rest == '#' || *rest == ';';
}

/* A comment after a value has a blank before it, so a path may hold # and ;. */
static struct error *read_value(char *text, const char **value)
{
	const struct quotes *pair = opening(skip_blanks(text));
	char *end = pair ? strstr(skip_blanks(text) + strlen(pair->open), pair->close) : text;

	if (!end)
		return error_usage("Close it on the same line.", "a quote is left open");
	if (pair) {
		end += strlen(pair->close);
		if (!is_spent(skip_blanks(end)))
			return error_usage("Give one value a line, and start a comment with #.",
					   "'%s' follows the closing quote", trim(end));
	}
	while (!pair && *end && !(blank_length(end) && is_spent(skip_blanks(end))))
		end = blank_length(end) ? skip_blanks(end) : end + 1;
	*end = '\0';
	*value = text_unwrap(text);
	return NULL;
}

static const char *read_key(char *text)
{
	char *key = text_unwrap(text);

	key += strspn(key, "-");
	for (char *each = key; *each; each++)
		*each = (char)(*each == '_' || *each == ' ' ? '-' : tolower((unsigned char)*each));
	return key;
}

static struct error *read_line(char *line, struct ini_entry *entry)
{
	char *mark = line + strcspn(line, *line == '[' ? "]" : "=:");

	if (*line == '[' && (!*mark || !is_spent(skip_blanks(mark + 1))))
		return error_usage("Write [daemon] or [rule NAME] on a line of its own.",
				   "'%s' is not a section's heading", line);
	if (!*mark)
		return error_usage("Write KEY = VALUE, or start a comment with #.",
				   "'%s' has no value", line);
	*mark = '\0';
	if (*line == '[') {
		entry->section = text_unwrap(line + 1);
		return NULL;
	}
	entry->key = read_key(line);
	return read_value(mark + 1, &entry->value);
}

struct error *ini_next(struct ini *ini, struct ini_entry *entry)
{
	*entry = (struct ini_entry){ 0 };
	while (*ini->rest) {
		char *line = ini->rest, *end = line + strcspn(line, "\r\n");

		/* Converting a file twice leaves more than one CR before each LF. */
		size_t returns = strspn(end, "\r");

		ini->rest = end[returns] == '\n' ? end + returns + 1 : end + (*end != '\0');
		ini->line++;
		*end = '\0';
		line = trim(line);
		if (!is_spent(line))
			return read_line(line, entry);
	}
	return NULL;
}
