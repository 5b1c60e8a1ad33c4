/* Perf maps as a runtime. A perf map is the text file /tmp/perf-PID.map, in which V8, .NET and
 * other JIT compilers name the code that they generate. Their frames are walked like native ones.
 *
 * Each line is a start and a size in hexadecimal, then a name. Where lines overlap, the last
 * counts. A name loses the mark of the JIT tier that made the code, so that the copies of a
 * function match. */
#include "user/base/files.h"
#include "user/base/text.h"
#include "user/runtimes/runtime.h"

#include <fcntl.h>
#include <string.h>

/* The map keeps growing, so it is read again each time. /tmp is anyone's to write in. */
static int open_map(const struct module *module)
{
	SCOPED_FD int map = module->root_fd < 0
				    ? open_regular(AT_FDCWD, module->raw_path)
				    : open_regular_under(module->root_fd, module->raw_path);
	struct stat status;

	return !fstat(map, &status) && (!status.st_uid || status.st_uid == module->status.st_uid)
		       ? take_fd(&map)
		       : -1;
}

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
		NULL,
	};
	const char *last = strrchr(name, '[');

	return is_among(last, tiers) && last > name ? xstrndup(name, last - name) : NULL;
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

static void look_up(const struct lookup *lookup)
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

const struct runtime perf_map_runtime = { .open_symbols = open_map, .look_up = look_up };
