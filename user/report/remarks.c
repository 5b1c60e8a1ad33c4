#include "user/report/remarks.h"

#include "user/base/clock.h"
#include "user/base/text.h"
#include "user/base/units.h"

#include <stdarg.h>
#include <string.h>

/* A heap view that began any later than its process is said to have. */
#define LATE_START SECOND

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

char *remark_scan_age(const struct image_snapshot *image)
{
	if (!image->has_residency || !image->facts.ended)
		return NULL;
	return xasprintf("resident memory was last scanned %s before its end%s",
			 format_time(image->account.age).text,
			 image->account.is_outdated ? ", and grew much after that" : "");
}

char *remark_rss_terms(const struct image_snapshot *image)
{
	const struct rss_account *account = &image->account;
	char *text = image_accounts_for_heap(image) ? xasprintf("heap %s, allocator slack",
								format_change(account->heap).text)
						    : xstrdup("allocator");

	append(&text, " %s, mappings %s", format_change(account->allocator).text,
	       format_change(account->mappings).text);
	if (account->shared)
		append(&text, " (shared %s)", format_change(account->shared).text);
	append(&text, ", files %s, unexplained %s", format_change(account->files).text,
	       format_change(account->unexplained).text);
	return text;
}

char *remark_uncovered(const struct image_snapshot *image)
{
	if (!image->base.uncovered_time)
		return NULL;

	char *text = xasprintf("neither trace covers the %s between them",
			       format_time(image->base.uncovered_time).text);

	if (image->has_residency)
		append(&text, ", in which RSS changed by %s",
		       format_change(image_uncovered_change(image)).text);
	return text;
}

char *remark_parts(const struct row *row)
{
	if (!row->part_count)
		return NULL;

	const struct part *largest = row->parts;
	SCOPED char *path = text_printable(largest->file ? largest->file->path : "");
	char *text = xasprintf("%s%s%s", memory_kinds[largest->kind].words, *path ? " " : "", path);

	if (row->part_count > 1)
		append(&text, " and %u more", row->part_count - 1);
	if (row->swapped_bytes)
		append(&text, ", %s swapped out", format_size(row->swapped_bytes).text);
	return text;
}

char *remark_pool(const struct row *row)
{
	return row->pool ? xasprintf("extended %s, and need not hold the memory: %s",
				     row->pool->name, row->pool->next_step)
			 : NULL;
}

char *remark_left_out(const struct snapshot *snapshot)
{
	uint64_t count = snapshot->losses.counts[LOSS_PROCESSES];

	return count ? xasprintf("%s %s", format_count(count).text,
				 loss_kinds[LOSS_PROCESSES].words)
		     : NULL;
}

char *remark_heap_span(const struct snapshot *snapshot, const struct image_snapshot *image)
{
	uint64_t duration = image_heap_duration(snapshot, image);

	if (image->facts.probes_off)
		return xasprintf("the probes were taken off after %s", format_time(duration).text);
	if (duration + LATE_START < image_duration(snapshot, image))
		return xasprintf("the heap was traced only for the last %s",
				 format_time(duration).text);
	return NULL;
}

char *remark_probe_cost(const struct snapshot *snapshot, const struct image_snapshot *image)
{
	const struct image_facts *facts = &image->facts;
	uint64_t probed = facts->probed_earlier + image_heap_duration(snapshot, image);
	double percent = probed ? 100 * (double)facts->probe_time / (double)probed : 0;

	if (facts->gated)
		return xstrdup("through a gate");
	return percent < 1 ? xstrdup("probes cost under 1% of a core")
			   : xasprintf("probes cost about %.0f%% of a core", percent);
}

char *remark_unprobed_growth(const struct image_snapshot *image)
{
	const struct unprobed_growth *growth = image_unprobed_growth(image);

	if (!growth->bytes)
		return NULL;
	if (*growth->place)
		return xasprintf("the heap view is empty while RSS grows (%s), mostly in %s",
				 format_size(growth->bytes).text, growth->place);

	char *text = xasprintf(
		"anonymous memory grows that no probed allocator explains (%s%s); it may "
		"come from ",
		image_knows_residency(image) ? "" : "about ", format_size(growth->bytes).text);

	if (*growth->file)
		append(&text, "%s in %s, which could not be probed",
		       *growth->allocator ? growth->allocator : "an allocator", growth->file);
	else
		append(&text,
		       "an allocator that could not be probed%s or the program's own mappings",
		       image->facts.from_start ? "," : ", blocks older than the trace,");
	return text;
}

static void append_kinds_of_event(char **text, const struct losses *losses)
{
	bool has_any = false;

	for (enum loss kind = FIRST_KIND_OF_EVENT; kind < LOSS_COUNT; kind++) {
		uint64_t count = losses->counts[kind];

		if (count)
			append(text, "%s%s %s%s", has_any ? ", " : " (", format_count(count).text,
			       loss_kinds[kind].words, count == 1 ? "" : "s");
		has_any |= count != 0;
	}
	if (has_any)
		append(text, ")");
}

char *remark_losses(struct losses losses, bool has_unprobed)
{
	char *text =
		xstrdup(has_unprobed ? ": memory grows that no probed allocator explains" : "");

	losses.counts[LOSS_COVERAGE] -= has_unprobed && losses.counts[LOSS_COVERAGE];
	for (enum loss loss = 0; loss < FIRST_KIND_OF_EVENT; loss++) {
		if (losses.counts[loss])
			append(&text, "%s%s %s", *text ? ", " : ": ",
			       format_count(losses.counts[loss]).text, loss_kinds[loss].words);
		if (loss == LOSS_EVENTS)
			append_kinds_of_event(&text, &losses);
	}
	if (losses_may_hide_allocations(&losses))
		append(&text, ", so figures may be too low");
	if (losses_may_hide_releases(&losses))
		append(&text, "%s leaks may be false",
		       losses_may_hide_allocations(&losses) ? " and" : ", so");
	if (losses.counts[LOSS_EVENTS] || losses.counts[LOSS_FOLDED] ||
	    losses.counts[LOSS_UNATTRIBUTED])
		append(&text, "; a larger --max-memory has room for more");
	return text;
}

static void append_heap_limits(char **text, const struct snapshot *snapshot,
			       const struct image_snapshot *image)
{
	SCOPED char *span = remark_heap_span(snapshot, image);

	if (snapshot->min_age)
		append(text, "; blocks younger than %s are not counted as live",
		       format_time(snapshot->min_age).text);
	if (snapshot->sizes_limited)
		append(text, "; only some sizes were traced");
	if (image->facts.untraced)
		append(text, "; %s went untraced", format_time(image->facts.untraced).text);
	if (span)
		append(text, "; %s", span);
}

char *remark_accuracy(const struct snapshot *snapshot, const struct image_snapshot *image,
		      enum view_kind view)
{
	SCOPED char *losses =
		remark_losses(image->views[view].losses, image->views[view].unprobed.bytes);
	const struct cost *folded = &image->views[view].folded.cost;
	char *text = xstrdup(accuracy_names[view_accuracy(snapshot, image, view)]);

	if (view_types[view].from_allocator && snapshot->sample_rate > 1)
		append(&text, " (1 in %u allocations)", snapshot->sample_rate);
	if (view_types[view].from_allocator && image->facts.sample_bytes)
		append(&text, " (every %s)", format_size(image->facts.sample_bytes).text);
	append(&text, "%s", losses);
	if (view_has_folded(&image->views[view]))
		append(&text,
		       "; sums over stacks leave out the folded ones, with %s live and %s in total",
		       format_size(folded->live_bytes).text, format_size(folded->total_bytes).text);
	if (view_types[view].from_allocator)
		append_heap_limits(&text, snapshot, image);

	SCOPED char *uncovered = remark_uncovered(image);

	if (uncovered)
		append(&text, "; %s", uncovered);
	return text;
}
