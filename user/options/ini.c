#include "user/options/ini.h"

#include "user/base/memory.h"
#include "user/base/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <iconv.h>
#include <ini.h>
#include <string.h>

#define MAX_FILE_BYTES (256 * KIB)

#define BLANKS " \t\r\n\f"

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

static char *after_byte_order_mark(char *text)
{
	return text + (starts_with(text, "\ufeff") ? strlen("\ufeff") : 0);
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
	*text = xstrdup(after_byte_order_mark(whole));
	return NULL;
}

static bool is_quote(char character)
{
	return character == '"' || character == '\'';
}

char *text_unwrap(char *text)
{
	char *start = text + strspn(text, BLANKS), *end = strchr(start, '\0');

	while (end > start && strchr(BLANKS, end[-1]))
		*--end = '\0';
	if (!is_quote(*start) || strchr(start + 1, *start) != end - 1)
		return start;
	end[-1] = '\0';
	return start + 1;
}

static bool is_empty_or_comment(const char *text)
{
	return strchr(ini_start_comment_prefixes, text[strspn(text, BLANKS)]);
}

/* What a web page or a word processor leaves would pass unseen as part of a name or a path: a
 * no-break space, U+2000 to U+203F (curly quotes, dashes, zero-width spaces), a byte-order mark or
 * DOS's end of file. */
static struct error *refuse_if_pasted(const char *text)
{
	if (!strstr(text, "\u00a0") && !strstr(text, "\xe2\x80") && !strstr(text, "\ufeff") &&
	    !strchr(text, '\x1a'))
		return NULL;
	return error_usage("Type the line again. If a value needs it, put that in straight quotes.",
			   "'%s' has an invisible character, or a typographic quote or dash", text);
}

/* PARSED is inih's copy of the value, which it has cut at any comment, even one in quotes. */
static struct error *read_value(char *text, const char *parsed, const char **value)
{
	text += strspn(text, BLANKS "\v");
	if (!is_quote(*text)) {
		*value = text;
		text[strlen(parsed)] = '\0';
		return refuse_if_pasted(text);
	}

	char *end = strchr(text + 1, *text);

	if (!end)
		return error_usage("Close it on the same line.", "a quote is left open");
	if (!is_empty_or_comment(end + 1))
		return error_usage("Give one value a line, and start a comment with #.",
				   "'%s' follows the closing quote",
				   end + 1 + strspn(end + 1, BLANKS));
	*value = text + 1;
	*end = '\0';
	return NULL;
}

static struct error *read_pair(struct ini *ini, const char *name, const char *parsed)
{
	SCOPED char *copy = xstrdup(name);
	char *key = text_unwrap(copy);
	const char *value = NULL;

	if (!parsed)
		return error_usage("Write KEY = VALUE, or start a comment with #.",
				   "'%s' has no value", name);
	for (char *each = key; *each; each++)
		*each = (char)(*each == '_' ? '-' : tolower((unsigned char)*each));
	return read_value(strpbrk(ini->line, "=:") + 1, parsed, &value)
		       ?: ini->on_key(ini->context, key, value);
}

static int on_pair(void *context, const char *section, const char *name, const char *value)
{
	struct ini *ini = context;

	ini->error = refuse_if_pasted(name) ?: read_pair(ini, name, value);
	return !ini->error;
}

/* inih would not tell of an empty section or of a repeated heading, and would ignore a key that
 * follows a heading on its line. */
static struct error *read_heading(struct ini *ini)
{
	char *end = strchr(ini->line, ']');

	if (!end || !is_empty_or_comment(end + 1))
		return error_usage("Write [daemon] or [rule NAME] on a line of its own.",
				   "'%s' is not a section's heading", ini->line);
	*end = '\0';
	return ini->on_section(ini->context, text_unwrap(ini->line + 1));
}

/* Gives inih the next line, which is empty in the place of a heading. Files that were joined have a
 * byte-order mark each, and one that was converted twice ends its lines with CR CR LF. */
static char *next_line(char *buffer, int size, void *context)
{
	struct ini *ini = context;
	char *end = ini->rest + strcspn(ini->rest, "\r\n"), *feed = end + strspn(end, "\r");

	if (ini->error || !*ini->rest)
		return NULL;
	ini->line = after_byte_order_mark(ini->rest);
	ini->line += strspn(ini->line, " \t\f\v");
	ini->line_number++;
	ini->rest = *feed == '\n' ? feed + 1 : end + (*end != '\0');
	*end = '\0';
	if (*ini->line == '[')
		ini->error = read_heading(ini);
	snprintf(buffer, size, "%s", *ini->line == '[' ? "" : ini->line);
	return buffer;
}

struct error *ini_read(struct ini *ini)
{
	/* No line is longer than the whole text. */
	ini_max_line = ini_initial_alloc = (int)strlen(ini->rest) + 3;
	ini_use_stack = ini_allow_multiline = ini_allow_bom = false;
	ini_allow_no_value = true;
	ini_inline_comment_prefixes = ini_start_comment_prefixes;
	/* Every mistake in the text comes to on_pair(), so only malloc is left to fail. */
	if (ini_parse_stream(next_line, ini, on_pair, ini) && !ini->error)
		xmalloc_failed(ini_max_line);
	return ini->error;
}
