#include "user/options/words.h"

#include "user/base/memory.h"

#include <string.h>

static const char blanks[] = " \t\r\n";

static bool escapes(char quote, char next)
{
	return next && (!quote || (quote == '"' && strchr("\"\\$`", next)));
}

/* Returns what follows the word, or NULL if a quote is left open. */
static const char *copy_word(const char *in, char *out)
{
	char quote = 0;

	for (; *in && (quote || !strchr(blanks, *in)); in++) {
		if (*in == '\\' && escapes(quote, in[1]))
			*out++ = *++in;
		else if (quote && *in == quote)
			quote = 0;
		else if (!quote && (*in == '\'' || *in == '"'))
			quote = *in;
		else
			*out++ = *in;
	}
	*out = '\0';
	return quote ? NULL : in;
}

char **split_words(const char *text)
{
	SCOPED char *word = xmalloc(strlen(text) + 1);
	char **words = NULL;
	size_t count = 0;

	while (text && *(text += strspn(text, blanks))) {
		text = copy_word(text, word);
		*APPEND(words, count) = xstrdup(word);
	}
	*APPEND(words, count) = NULL;
	if (text)
		return words;
	freeargv(words);
	return NULL;
}
