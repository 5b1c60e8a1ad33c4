#include "user/ingest/untraced_children.h"

#include "user/base/text.h"
#include "user/base/units.h"

#define MIN_GROWTH ((int64_t)MIB)
#define MAX_NAMED 4

struct child {
	const struct descendant *now;
	int64_t growth;
};

/* Anonymous memory alone: workers that read a shared buffer or a file do not grow by that. A new
 * fork is taken to have begun with its ancestor's. */
static int64_t growth_of(const struct descendant *child, const struct descendants *at_start,
			 const struct image_facts *ancestor)
{
	const struct descendant *then = descendants_find(at_start, child->pid);
	uint64_t bytes = child->size.anonymous_bytes;
	uint64_t inherited = child->is_fork ? MIN(bytes, ancestor->size.anonymous_bytes) : 0;

	return (int64_t)(bytes - (then ? then->size.anonymous_bytes : inherited));
}

static int by_growth(const void *left_child, const void *right_child)
{
	const struct child *left = left_child, *right = right_child;

	return COMPARE(right->growth, left->growth) ?:
	       COMPARE(right->now->size.rss_bytes, left->now->size.rss_bytes) ?:
	       COMPARE(left->now->pid, right->now->pid);
}

static char *describe(pid_t ancestor, const struct child *children, size_t count)
{
	SCOPED char *list = xstrdup(""), *pids = xstrdup("");
	SCOPED char *rest = xasprintf(", and %zu more", count - MIN(count, MAX_NAMED));
	SCOPED char *first_name = text_printable(children->now->name);

	for (size_t i = 0; i < MIN(count, MAX_NAMED); i++) {
		const struct descendant *child = children[i].now;
		SCOPED char *name = text_printable(child->name);
		SCOPED char *pid = xasprintf("%d", child->pid);

		list = reconcat(list, list, i ? ", " : "", pid, " ", name, " (RSS ",
				format_size(child->size.rss_bytes).text, ", ",
				format_change(children[i].growth).text, ")", NULL);
		pids = reconcat(pids, pids, i ? "," : "", pid, NULL);
	}
	return xasprintf("pid %d has children that are not traced: %s%s. Trace them with -p %s, or "
			 "with --comm '%s', which also finds new ones",
			 ancestor, list, count > MAX_NAMED ? rest : "", pids, first_name);
}

static void note_children(struct snapshot *snapshot, struct image_snapshot *image,
			  const struct descendants *now, const struct descendants *at_start)
{
	const struct image_facts *facts = &image->facts;
	enum view_kind view = image_has_view(image, VIEW_HEAP) ? VIEW_HEAP : VIEW_PAGES;
	int64_t growth = 0,
		own = (int64_t)(facts->size.anonymous_bytes - facts->anonymous_at_start);
	SCOPED struct child *children = NULL;
	size_t count = 0;

	for (const struct descendant *each = now->all; each < now->all + now->count; each++) {
		if (each->ancestor != facts->pid)
			continue;
		*APPEND(children, count) = (struct child){ each, growth_of(each, at_start, facts) };
		growth += MAX(children[count - 1].growth, 0);
	}
	if (!count || (image->views[view].cost.total_count && growth < MAX(own, MIN_GROWTH)))
		return;
	SORT(children, count, by_growth);
	image->has_untraced_children = true;
	snapshot_note(snapshot, describe(facts->pid, children, count));
}

void untraced_children_note(struct snapshot *snapshot, const struct descendants *at_start)
{
	SCOPED pid_t *pids = NULL;
	size_t count = 0;

	for_each_image(image, snapshot)
		if (!image->facts.ended)
			*APPEND(pids, count) = image->facts.pid;

	struct descendants now = descendants_read(pids, count);

	for_each_image(image, snapshot)
		if (!image->facts.ended && now.count)
			note_children(snapshot, image, &now, at_start);
	free(now.all);
}
