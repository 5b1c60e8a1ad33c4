/* Names of generated code. Each line is a start and a size in hexadecimal, then a name. */
#include "user/binary/lookup.h"

#include "user/base/text.h"

#include <string.h>

/* V8 writes a kind, a mark for the tier, then the function. Older versions have several kinds
 * for a function, by how it came to be compiled. */
static char *without_v8_tier(const char *name)
{
	static const struct {
		const char *written, *shown;
	} kinds[] = {
		{ "JS:", "JS:" },	  { "LazyCompile:", "JS:" },
		{ "Function:", "JS:" },	  { "InterpretedFunction:", "JS:" },
		{ "Script:", "Script:" }, { "Eval:", "Eval:" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (!starts_with(name, kinds[i].written))
			continue;
		name += strlen(kinds[i].written);
		if (*name && strchr("~^+*", *name))
			name += name[1] == '\'' ? 2 : 1;
		return concat(kinds[i].shown, name, NULL);
	}
	return NULL;
}

/* .NET writes the tier last. */
static char *without_dotnet_tier(const char *name)
{
	static const char *const tiers[] = {
		"[PreJIT]",
		"[MinOptJitted]",
		"[QuickJitted]",
		"[InstrumentedTier]",
		"[InstrumentedTierOptimized]",
		"[Optimized]",
		"[OptimizedTier1]",
		"[OptimizedTier1OSR]",
	};
	const char *last = strrchr(name, '[');

	for (size_t i = 0; last && last > name && i < ARRAY_SIZE(tiers); i++)
		if (!strcmp(last, tiers[i]))
			return xstrndup(name, last - name);
	return NULL;
}

static void take_line(const struct lookup *lookup, char *line, char **names)
{
	char *size_text, *name;
	uint64_t start = strtoull(line, &size_text, 16), size = strtoull(size_text, &name, 16);

	/* The runtime may be in the middle of writing the last line. */
	if (size_text == line || name == size_text || *name != ' ' || !strchr(name, '\n'))
		return;
	name += strspn(name, " ");
	name[strcspn(name, "\r\n")] = '\0';
	for (size_t i = lookup_first_from(lookup, start);
	     *name && i < lookup->count && lookup->addresses[i] - start < size; i++) {
		free(names[i]);
		names[i] = without_v8_tier(name) ?: without_dotnet_tier(name) ?: xstrdup(name);
	}
}

void lookup_perf_map(const struct lookup *lookup)
{
	SCOPED_FILE FILE *map = fdopen(dup(lookup->module_fd), "r");
	SCOPED char **names = NEW_ARRAY(char *, lookup->count);
	SCOPED char *line = NULL;
	size_t room = 0;

	while (map && getline(&line, &room, map) > 0)
		take_line(lookup, line, names);
	for (size_t i = 0; i < lookup->count; i++) {
		if (names[i])
			lookup->answer(lookup->context, i, &(struct source){ .function = names[i] },
				       1);
		free(names[i]);
	}
}
