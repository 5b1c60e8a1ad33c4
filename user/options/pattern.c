#include "user/options/pattern.h"

#include "user/base/memory.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#define MAX_COPIED_ATOMS 256 /* beyond one copy of the whole */
#define MAX_NESTING 32
#define MAX_ANCHORS 16
#define MAX_FORKS_WITH_EMPTY_LOOP 12

struct bounds {
	size_t least, copies;
};

/* Of the pattern up to some point, with its repetitions written out. */
struct tally {
	size_t atoms;
	size_t forks;	/* repetitions, alternatives and anchors */
	size_t anchors; /* of a group's branches that take text, only the one with most counts */
};

/* The operand is what a repetition would now apply to. The branch is what comes before that. */
struct group {
	struct tally before_operand;
	size_t anchors_before_branch, most_anchors;
	bool operand_takes_text, branch_takes_text;
	bool may_be_empty;
};

struct survey {
	struct group groups[MAX_NESTING], *group;
	struct tally tally;
	size_t copied;
	bool has_empty_loop, loops_over_anchor;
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
			number = MIN(10 * number + (c - '0'), RE_DUP_MAX);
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

static void begin_operand(struct survey *survey, bool may_be_empty)
{
	struct group *group = survey->group;

	group->branch_takes_text |= group->operand_takes_text;
	group->operand_takes_text = !may_be_empty;
	group->before_operand = survey->tally;
}

static void end_branch(struct survey *survey)
{
	struct group *group = survey->group;

	if (group->branch_takes_text || group->operand_takes_text) {
		group->most_anchors = MAX(group->most_anchors,
					  survey->tally.anchors - group->anchors_before_branch);
		survey->tally.anchors = group->anchors_before_branch;
	} else {
		group->may_be_empty = true;
	}
	group->branch_takes_text = group->operand_takes_text = false;
	group->anchors_before_branch = survey->tally.anchors;
	group->before_operand = survey->tally;
}

static void repeat(struct survey *survey, struct bounds bounds, bool loops)
{
	struct group *group = survey->group;
	struct tally *tally = &survey->tally;
	const struct tally *before = &group->before_operand;
	size_t more = (tally->atoms - before->atoms) * bounds.copies;

	if (loops && !group->operand_takes_text) {
		survey->has_empty_loop = true;
		survey->loops_over_anchor |= tally->anchors > before->anchors;
	}
	group->operand_takes_text &= bounds.least > 0;
	tally->forks += (tally->forks - before->forks) * bounds.copies + MAX(bounds.copies, 1);
	tally->atoms += more;
	survey->copied += more;
}

/* Returns what follows the token. */
static const char *read_token(struct survey *survey, const char *at)
{
	bool anchor = is_anchor(at);
	char c = *at++;

	if (strchr("*+{?", c)) {
		repeat(survey, c == '{' ? read_bounds(&at) : (struct bounds){ c == '+', c == '+' },
		       c != '?');
	} else if (c == '(') {
		begin_operand(survey, true);
		*++survey->group = (struct group){ survey->tally,
						   .anchors_before_branch = survey->tally.anchors };
	} else if (c == ')' && survey->group > survey->groups) {
		end_branch(survey);
		survey->tally.anchors += survey->group->most_anchors;
		survey->group--;
		survey->group->operand_takes_text = !survey->group[1].may_be_empty;
	} else if (c == '|') {
		end_branch(survey);
	} else {
		bool refers_back = c == '\\' && isdigit((unsigned char)*at);

		begin_operand(survey, anchor || refers_back);
		at = c == '[' ? skip_bracket(at) : at + (c == '\\' && *at);
	}
	survey->tally.atoms++;
	survey->tally.anchors += anchor;
	survey->tally.forks += anchor || c == '|';
	return at;
}

bool pattern_is_modest(const char *pattern)
{
	struct survey survey = { .group = survey.groups };
	size_t max_copied = MAX_COPIED_ATOMS + strlen(pattern);

	while (*pattern) {
		pattern = read_token(&survey, pattern);
		if (survey.group == &survey.groups[MAX_NESTING - 1] || survey.copied > max_copied ||
		    survey.tally.anchors > MAX_ANCHORS || survey.loops_over_anchor)
			return false;
	}
	return !survey.has_empty_loop || survey.tally.forks <= MAX_FORKS_WITH_EMPTY_LOOP;
}
