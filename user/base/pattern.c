#include "user/base/pattern.h"

#include "user/base/memory.h"
#include "user/base/text.h"

#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

/* For one name: the steps of backtracking, the KiB of heap, and the depth of nesting. */
#define LIMITS "(*LIMIT_MATCH=5000000)(*LIMIT_HEAP=2048)(*LIMIT_DEPTH=10000)"
#define WORKSPACE_INTS 4096 /* for about 680 states at a time */

/* After this many names have used up their steps, no more are tried by backtracking. */
#define MAX_UNDECIDED 8

struct pattern {
	char *text;
	pcre2_code *code;
	pcre2_match_data *result;
	size_t undecided;
};

/* What is written differently for PCRE2, outside brackets. Its own pcre2_pattern_convert() does not
 * serve, as that turns \w, \<, \1 and \d into plain letters and signs. */
static const struct {
	const char *given, *meant;
} spellings[] = {
	{ "\\<", "\\b(?=\\w)" },
	{ "\\>", "\\b(?<=\\w)" },
	{ "\\`", "^" },
	{ "\\'", "$" },
};

/* These are taken as they stand, because nobody who writes one means its signs as syntax. */
static const char *const operators[] = {
	"operator()", "operator[]",  "operator new[]", "operator delete[]", "operator++",
	"operator+",  "operator->*", "operator*",      "operator^",	    "operator||",
};

/* The length of the name of a C++ operator at AT; or 0. */
static size_t operator_length(const char *at)
{
	const size_t with_bar = strlen("operator|");

	for (size_t i = 0; i < ARRAY_SIZE(operators); i++)
		if (starts_with(at, operators[i]))
			return strlen(operators[i]);
	if (!starts_with(at, "operator|"))
		return 0;

	/* The bar parts two alternatives, unless all that follows is what a name would go on with.
	 */
	const char *rest = at + with_bar;

	return strchr("=($", *rest) && !strchr(rest, '|') ? with_bar : 0;
}

/* The length of the *, +, ?, {M}, {M,}, {,N} or {M,N} at AT; or 0. */
static size_t quantifier_length(const char *at)
{
	if (*at != '{')
		return *at && strchr("*+?", *at);

	size_t inside = strspn(at + 1, "0123456789,");

	return inside && at[inside + 1] == '}' ? inside + 2 : 0;
}

/* Of Perl's escapes, some go on past their letter, as \x41 and \p{Lu} do. */
static size_t escape_length(const char *at)
{
	if (strchr("gkopPx", at[1]) && at[2] == '{' && strchr(at, '}'))
		return strchr(at, '}') + 1 - at;
	return 2 + (at[1] == 'x' ? MIN(strspn(at + 2, "0123456789abcdefABCDEF"), 2) : 0);
}

static char *put_literal(char *out, const char *text, size_t length)
{
	return out + sprintf(out, "\\Q%.*s\\E", (int)length, text);
}

/* In grep's brackets a backslash stands for itself. Only \d, \s and \w are taken as Perl's. */
static const char *put_brackets(char **out, const char *at)
{
	const char *first = at + 1 + (at[1] == '^');

	*out = mempcpy(*out, at, first - at);
	for (at = first; *at && (*at != ']' || at == first);) {
		const char *class_end = starts_with(at, "[:") ? strstr(at + 2, ":]") : NULL;
		size_t unchanged = class_end ? class_end + 2 - at
				   : *at == '\\' && at[1] && strchr("dswDSW", at[1]) ? 2
										     : *at == '-';
		/* In the C locale, [.x.] and [=x=] are just x. */
		bool collates = *at == '[' && at[1] && strchr(".=", at[1]) && at[2] &&
				at[3] == at[1] && at[4] == ']';

		*out = unchanged ? mempcpy(*out, at, unchanged)
				 : put_literal(*out, collates ? at + 2 : at, 1);
		at += unchanged ?: collates ? 5 : 1;
	}
	*out = mempcpy(*out, at, !!*at);
	return at + !!*at;
}

/* Writes one thing that a quantifier could apply to, and returns what follows it. */
static const char *put_atom(char **out, const char *at, bool has_arrays)
{
	size_t literal = operator_length(at)
				 ?: has_arrays && starts_with(at, "[]") ? 2
									: *at == ')';

	if (literal) {
		*out = put_literal(*out, at, literal);
		return at + literal;
	}
	if (*at == '[')
		return put_brackets(out, at);
	if (starts_with(at, "\\Q")) {
		const char *end = strstr(at, "\\E") ?: strchr(at, '\0');

		*out = put_literal(*out, at + 2, end - at - 2);
		return *end ? end + 2 : end;
	}
	if (*at == '\\' && at[1] >= '1' && at[1] <= '9') {
		*out += sprintf(*out, "\\g{%c}", at[1]);
		return at + 2;
	}
	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++)
		if (starts_with(at, spellings[i].given)) {
			*out = stpcpy(*out, spellings[i].meant);
			return at + 2;
		}

	size_t length = *at == '\\' && at[1] ? escape_length(at) : 1;

	*out = mempcpy(*out, at, length);
	return at + length;
}

/* Writes the quantifiers of the atom that begins at ATOM, and returns what follows them.
 *
 * To grep, a second one repeats the result of the first, where Perl would read it as "lazy" or
 * "possessive", so the atom is put in a group. So is one before a +: the matcher that does not
 * backtrack keeps a state for each count of a bare x+, and soon runs out of them. */
static const char *put_quantifiers(char **out, char *atom, const char *at)
{
	const char *first = at;

	for (size_t length; (length = quantifier_length(at)); at += length) {
		if (at > first || *at == '+') {
			memmove(atom + 3, atom, *out - atom);
			memcpy(atom, (char[]){ '(', '?', ':' }, 3);
			*out = stpcpy(*out + 3, ")");
		}
		*out = stpcpy(*out, starts_with(at, "{,") ? "{0" : (char[]){ *at, '\0' });
		*out = mempcpy(*out, at + 1, length - 1);
	}
	return at;
}

/* TEXT in PCRE2's syntax. With HAS_ARRAYS, [] stands for itself. The search for where a match
 * starts is made part of the pattern, because PCRE2 would apply its limits afresh to each start. */
static char *translate(const char *text, bool has_arrays)
{
	/* No byte becomes more than six. */
	char *result = xmalloc(6 * strlen(text) + sizeof(LIMITS "^.*?(?:)"));
	char *out = stpcpy(result, LIMITS "^.*?(?:");
	SCOPED char **open_groups = NEW_ARRAY(char *, strlen(text));
	size_t depth = 0;

	for (const char *at = text; *at;) {
		char *atom = out;

		if (*at == '(') {
			open_groups[depth++] = out;
			*out++ = *at++;
			/* (? opens one of Perl's groups. (* is in the names of pointers' types. */
			if (*at == '*')
				*out++ = '\\';
			if (*at == '*' || *at == '?')
				*out++ = *at++;
		} else if (*at == '|' || quantifier_length(at)) {
			*out++ = *at++; /* PCRE2 refuses a quantifier that has no atom */
		} else if (*at == ')' && depth) {
			*out++ = *at++;
			at = put_quantifiers(&out, open_groups[--depth], at);
		} else {
			at = put_atom(&out, at, has_arrays);
			at = put_quantifiers(&out, atom, at);
		}
	}
	stpcpy(out, ")");
	return result;
}

static pcre2_code *compile(const char *text, bool has_arrays, int *problem)
{
	SCOPED char *translated = translate(text, has_arrays);

	return pcre2_compile((PCRE2_SPTR)translated, PCRE2_ZERO_TERMINATED,
			     PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_UTF, problem,
			     &(PCRE2_SIZE){ 0 }, NULL);
}

struct error *pattern_create(const char *text, struct pattern **out)
{
	int problem;
	pcre2_code *code = compile(text, false, &problem) ?: compile(text, true, &problem);

	if (!code) {
		PCRE2_UCHAR why[128];

		pcre2_get_error_message(problem, why, sizeof(why));
		return error_usage(
			"Write it as for grep -E, or put plain text between \\Q and \\E.", "%s",
			(char *)why);
	}

	struct pattern *pattern = *out = NEW(struct pattern);

	pattern->text = xstrdup(text);
	pattern->code = code;
	pattern->result = pcre2_match_data_create(1, NULL);
	if (!pattern->result)
		xmalloc_failed(0);
	return NULL;
}

void pattern_destroy(struct pattern *pattern)
{
	if (!pattern)
		return;
	pcre2_match_data_free(pattern->result);
	pcre2_code_free(pattern->code);
	free(pattern->text);
	free(pattern);
}

/* A final $ is an anchor too, or main$ would find a name such as lambda$main$0. */
static bool contains_plainly(const char *name, const char *text)
{
	size_t name_length = strlen(name), length = strlen(text);

	if (length && text[length - 1] == '$' && name_length > length)
		name += name_length - length;
	return strstr(name, text);
}

/* The first matcher never backtracks, so it takes patterns such as (a*)*b in its stride, as grep
 * does. The second is for what the first cannot do, which is mainly back-references. */
bool pattern_matches(struct pattern *pattern, const char *name, bool if_undecided)
{
	int workspace[WORKSPACE_INTS];

	if (contains_plainly(name, pattern->text))
		return true;

	int result = pcre2_dfa_match(pattern->code, (PCRE2_SPTR)name, PCRE2_ZERO_TERMINATED, 0,
				     PCRE2_DFA_SHORTEST, pattern->result, NULL, workspace,
				     WORKSPACE_INTS);

	if (result < PCRE2_ERROR_NOMATCH && pattern->undecided < MAX_UNDECIDED)
		result = pcre2_match(pattern->code, (PCRE2_SPTR)name, PCRE2_ZERO_TERMINATED, 0, 0,
				     pattern->result, NULL);
	if (result >= PCRE2_ERROR_NOMATCH)
		return result >= 0;
	pattern->undecided++;
	return if_undecided;
}

size_t pattern_take_undecided(struct pattern *pattern)
{
	size_t count = pattern->undecided;

	pattern->undecided = 0;
	return count;
}

const char *pattern_text(const struct pattern *pattern)
{
	return pattern->text;
}
