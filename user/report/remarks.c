#include "user/report/remarks.h"

#include "user/base/text.h"
#include "user/base/units.h"

#include <stdarg.h>
#include <string.h>

__attribute__((format(printf, 2, 3))) static void append(char **text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	SCOPED char *more = xvasprintf(format, arguments);

	va_end(arguments);
	*text = reconcat(*text, *text, more, NULL);
}

char *remark_process(const struct image_snapshot *image)
{
	SCOPED char *name = text_printable(image->facts.name);

	return xasprintf("%s (pid %d)", name, image->facts.pid);
}

char *remark_ending(struct ending ending)
{
	if (ending.reason == END_NOT_YET)
		return NULL;
	if (ending.reason == END_EXIT)
		return xasprintf("exited with status %d", ending.code);
	if (ending.reason == END_SIGNAL && sigabbrev_np(ending.code))
		return xasprintf("killed by SIG%s", sigabbrev_np(ending.code));
	if (ending.reason == END_SIGNAL)
		return xasprintf("killed by signal %d", ending.code);
	if (ending.reason == END_OOM)
		return xstrdup("killed by the kernel, for want of memory");
	return xstrdup(ending.reason == END_EXEC ? "replaced by exec" : "ended");
}

static void append_heap_limits(char **text, const struct snapshot *snapshot,
			       const struct image_facts *facts)
{
	if (snapshot->min_age)
		append(text, "; blocks younger than %s are not counted as live",
		       format_time(snapshot->min_age).text);
	if (snapshot->sizes_limited)
		append(text, "; only some sizes were traced");
	if (facts->untraced)
		append(text, "; %s went untraced", format_time(facts->untraced).text);
	if (facts->probes_off)
		append(text, "; the probes were taken off after %s",
		       format_time(snapshot_elapsed(snapshot, facts->probes_off)).text);
}

char *remark_accuracy(const struct snapshot *snapshot, const struct image_snapshot *image,
		      enum view_kind view)
{
	const struct losses *losses = &image->views[view].losses;
	enum accuracy accuracy = view_accuracy(snapshot, image, view);
	char *text = xstrdup(accuracy_name(accuracy));
	const char *separator = ": ";

	if (view == VIEW_HEAP && snapshot->sample_rate > 1)
		append(&text, " (1 in %u allocations)", snapshot->sample_rate);
	if (view == VIEW_HEAP && image->facts.sample_bytes)
		append(&text, " (every %s)", format_size(image->facts.sample_bytes).text);
	for (enum loss loss = 0; loss < LOSS_COUNT; loss++) {
		if (!losses->counts[loss])
			continue;
		append(&text, "%s%s %s", separator, format_count(losses->counts[loss]).text,
		       loss_kinds[loss].words);
		separator = ", ";
	}
	if (accuracy == ACCURACY_LOSSY)
		append(&text, ", so leaks may be false");
	if (view == VIEW_HEAP)
		append_heap_limits(&text, snapshot, &image->facts);
	return text;
}
