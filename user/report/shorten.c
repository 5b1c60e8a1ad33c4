#include "user/report/shorten.h"

#include "user/base/memory.h"
#include "user/base/text.h"
#include "user/profile/names.h"

#include <ctype.h>
#include <string.h>

/* Just past the bracket that closes the one at OPEN, or the end of the text. */
static const char *skip_brackets(const char *open)
{
	int depth = 0;

	for (const char *at = open; *at; at++) {
		if (starts_with(at, "->"))
			at++;
		else if (strchr("<({[", *at))
			depth++;
		else if (strchr(">)}]", *at) && !--depth)
			return at + 1;
	}
	return open + strlen(open);
}

/* The length of an operator's name, whose brackets open nothing; 0 if there is none at AT. */
static size_t operator_length(const char *name, const char *at)
{
	const size_t word = strlen("operator");
	const char *sign = at + word;

	if (!starts_with(at, "operator") || (at > name && !strchr(": ", at[-1])) ||
	    isalnum((unsigned char)*sign) || *sign == '_')
		return 0;
	if (starts_with(sign, "()"))
		return word + 2;
	if (*sign == ' ')
		return word + strcspn(sign, "(<");

	size_t length = strspn(sign, "<>=!+-*/%&|^~,[]");

	return word + length + (sign[length] == ' ');
}

static char *shorten_one(const char *name)
{
	if (!strpbrk(name, "<({[ "))
		return xstrdup(name);

	/* "<…>" is five bytes, and takes the place of at least one. */
	char *result = xmalloc(strlen(name) * 5 + 1), *out = result;
	bool has_parameters = strchr(name, '('), after_operator = false;

	for (const char *at = name, *end; *at; at = end) {
		size_t whole = operator_length(name, at);
		bool begins_a_name = at == name || (strchr(": .", at[-1]) && !after_operator);

		after_operator = whole;
		end = whole ? at + whole : strchr("<({[", *at) ? skip_brackets(at) : at + 1;
		/* "(anonymous namespace)", "{lambda()#1}", Rust's "<T as Trait>", Go's "(*T)" */
		bool is_name = whole || (begins_a_name && *at != '[' && *at != ' ');
		/* Rust's generic arguments, but not its "::<impl Trait for T>" */
		bool is_generic = at > name && at[-1] == ':' && !starts_with(at, "<impl ");

		if (*at == '<' && (!is_name || is_generic)) {
			out = stpcpy(out, "<…>");
		} else if (!is_name && *at == '(') {
			while (*end == ' ' && !starts_with(end, " ["))
				end += 1 + strcspn(end + 1, ": "); /* const and its like */
		} else if (starts_with(at, " [")) {
			end = skip_brackets(at + 1); /* a clone */
		} else if (*at == ' ' && has_parameters) {
			out = result; /* that was the return type */
		} else if (!starts_with(at, "[abi:")) {
			out = mempcpy(out, at, end - at);
		}
	}
	*out = '\0';
	return result;
}

/* Folded functions are often instances of one template, whose short names are the same. */
char *shorten_function(const char *name)
{
	SCOPED char *previous = NULL;
	char *result = NULL;

	for (const char *at = name; at;) {
		const char *end = strstr(at, FOLDED_SEPARATOR);
		SCOPED char *one = end ? xstrndup(at, end - at) : xstrdup(at);
		char *shortened = shorten_one(one);

		if (!previous)
			result = xstrdup(shortened);
		else if (strcmp(shortened, previous) != 0)
			result = reconcat(result, result, FOLDED_SEPARATOR, shortened, NULL);
		free(previous);
		previous = shortened;
		at = end ? end + strlen(FOLDED_SEPARATOR) : NULL;
	}
	return result;
}
