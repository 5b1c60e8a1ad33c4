#include "user/profile/image.h"

#include <signal.h>

bool ending_is_violent(struct ending ending)
{
	static const int crashes[] = { SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGFPE, SIGSYS, SIGTRAP };

	return ending.reason == END_OOM ||
	       (ending.reason == END_SIGNAL && CONTAINS(crashes, ARRAY_SIZE(crashes), ending.code));
}

struct point image_point(const struct image *image)
{
	struct point point = {
		.older_bytes = image->regions.older_bytes,
		.rss_bytes = image->facts.size.rss_bytes,
		.private_bytes = private_bytes(&image->facts),
		.older_releases = image->older_releases,
	};

	for (enum view_kind view = 0; view < VIEW_COUNT; view++) {
		point.live_bytes[view] = image->views[view].cost.live_bytes;
		point.high_bytes[view] = MAX(image->views[view].high_bytes, point.live_bytes[view]);
	}
	return point;
}

void image_add_points(struct image *image, uint64_t time)
{
	struct timeline *timeline = &image->timeline;

	if (!image->next_point)
		timeline->points[0] = image_point(image);
	while ((image->next_point = timeline_time(timeline, timeline->count)) <= time) {
		struct point point = image_point(image);
		bool doubled = timeline_add(timeline, &point);

		for (enum view_kind view = 0; view < VIEW_COUNT; view++) {
			stacks_record(image->stacks, &image->views[view], timeline, doubled);
			image->views[view].high_bytes = 0;
		}
		total_budget_enforce(image->stacks->total);
	}
}
