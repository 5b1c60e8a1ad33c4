#include "user/options/pattern.h"

#include "user/base/memory.h"

#include <ctype.h>
#include <string.h>

#define MAX_COPIED_ATOMS 256
#define MAX_NESTING 32
#define MAX_ANCHORS 16 /* in one of the outermost alternatives */

struct bounds {
	size_t least, copies;
};

/* The operand is what a repetition would now apply to. The branch is what comes before that. */
struct group {
	size_t operand_start; /* in atoms */
	bool operand_takes_text, branch_takes_text;
	bool may_be_empty;
};

/* Takes what follows the opening bracket, and returns what follows the closing one. */
static const char *skip_bracket(const char *at)
{
	at += *at == '^';
	at += *at == ']';
	while (*at && *at != ']') {
		const char *end = *at == '[' && at[1] && strchr(":=.", at[1])
					  ? strstr(at + 2, (char[]){ at[1], ']', '\0' })
					  : NULL;

		at = end ? end + 2 : at + 1;
	}
	return at + !!*at;
}

/* Of {M,N}. The larger is at least how many copies are added. */
static struct bounds read_bounds(const char **at)
{
	struct bounds bounds = { 0 };
	size_t number = 0;
	bool is_first = true;

	while (**at && **at != '}') {
		char c = *(*at)++;

		if (c == ',') {
			number = 0;
			is_first = false;
		} else if (isdigit((unsigned char)c)) {
			number = MIN(10 * number + (c - '0'), MAX_COPIED_ATOMS + 1);
		}
		if (is_first)
			bounds.least = number;
		bounds.copies = MAX(bounds.copies, number);
	}
	*at += !!**at;
	return bounds;
}

static bool is_anchor(const char *at)
{
	return *at == '^' || *at == '$' || (*at == '\\' && at[1] && strchr("bB<>`'", at[1]));
}

static void begin_operand(struct group *group, size_t start, bool may_be_empty)
{
	group->branch_takes_text |= group->operand_takes_text;
	group->operand_takes_text = !may_be_empty;
	group->operand_start = start;
}

static void end_branch(struct group *group)
{
	group->may_be_empty |= !group->branch_takes_text && !group->operand_takes_text;
	group->branch_takes_text = group->operand_takes_text = false;
}

bool pattern_is_modest(const char *pattern)
{
	struct group groups[MAX_NESTING] = { 0 }, *group = groups;
	size_t atoms = 0, copied = 0, anchors = 0;

	for (const char *at = pattern; *at; atoms++) {
		bool anchor = is_anchor(at);
		char c = *at++;

		anchors = c == '|' && group == groups ? 0 : anchors + anchor;
		if (strchr("*+{", c) && !group->operand_takes_text && atoms)
			return false;
		if (strchr("*+{?", c)) {
			struct bounds bounds =
				c == '{' ? read_bounds(&at) : (struct bounds){ c == '+', c == '+' };
			size_t more = (atoms - group->operand_start) * bounds.copies;

			group->operand_takes_text &= bounds.least > 0;
			atoms += more;
			copied += more;
		} else if (c == '(') {
			if (group == &groups[MAX_NESTING - 1])
				return false;
			begin_operand(group, atoms, true);
			*++group = (struct group){ .operand_start = atoms };
		} else if (c == ')' && group > groups) {
			end_branch(group--);
			group->operand_takes_text = !group[1].may_be_empty;
		} else if (c == '|') {
			end_branch(group);
		} else {
			bool refers_back = c == '\\' && isdigit((unsigned char)*at);

			begin_operand(group, atoms, anchor || refers_back);
			at = c == '[' ? skip_bracket(at) : at + (c == '\\' && *at);
		}
		if (copied > MAX_COPIED_ATOMS || anchors > MAX_ANCHORS)
			return false;
	}
	return true;
}
