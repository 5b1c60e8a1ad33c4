/* A snapshot: a copy of the profile's figures at one moment, from which every report is made.
 *
 * It has an entry for each image, which is one process from one exec to the next. Each image has an
 * entry for each view (views.h), and each view has a row for each stack. A saved profile holds the
 * same.
 *
 * A snapshot begins as a draft that only its maker has. The profile's thread copies the figures,
 * and the thread that asked sums them and judges the trends. That thread may also drop a view, or
 * turn the figures into changes since an earlier profile. Then it hands the snapshot to a selection
 * (selection.h), and from there on no figure changes, and no row moves or goes. The snapshot is
 * reference-counted, and is destroyed when its last reference is released, on any thread.
 *
 * Names are the one part that is filled in later, and only for rows that are selected, because
 * looking them up is slow. Naming a row also settles its `pool`, and which of several functions
 * with the same code its trace passes through. */
#pragma once

#include "user/profile/image.h"
#include "user/profile/names.h"
#include "user/profile/row.h"

#include <time.h>

/* Memory that has become resident, that no probed allocator explains, and that may be a heap which
 * the heap view cannot see. */
struct unprobed_growth {
	uint64_t bytes;	    /* 0 if there is none to speak of */
	char allocator[32]; /* the one that is suspected; or empty */
	char file[64];	    /* the name of the file whose code is suspected; or empty */
	/* The kind of memory that grew, such as "thread stacks". It is set if the growth is
	 * reported only because the heap view is empty. */
	char place[32];
};

struct view_snapshot {
	struct cost cost;	    /* the sum over all of the view's stacks, shown or not */
	struct cost base;	    /* in a comparison, the view's cost in the earlier profile */
	double rate, resident_rate; /* the sums of the rows' rates, in bytes a second */
	bool has_resident_rates;
	uint64_t peak_time;
	/* In the pages view, the bytes of the mappings without a stack at `peak_time`. */
	uint64_t older_at_peak;
	uint64_t runtime_bytes; /* the live bytes of a language runtime's own threads */
	uint32_t runtime;	/* the enum runtime_id of that runtime */
	uint64_t whole_bytes;	/* the live bytes on complete stacks */
	uint64_t resident_bytes, swapped_bytes;
	struct losses losses;
	/* Set in the heap view only, even if no allocator was found. */
	struct unprobed_growth unprobed;
	struct row *rows;
	size_t row_count;
	/* The stacks that were folded away for want of room. Their frames are gone, so no sum over
	 * stacks can include them.  */
	struct folded {
		struct cost cost, base;
	} folded;
};

static inline bool view_has_folded(const struct view_snapshot *view)
{
	return view->folded.cost.total_count || view->folded.base.total_count;
}

#define for_each_row(each, view)                 \
	for (struct row * (each) = (view)->rows; \
	     (each) && (each) < (view)->rows + (view)->row_count; (each)++)

struct listed_block {
	uint64_t address, size;
	uint32_t row;
};

/* In a comparison, what the base says of a process that is in both profiles. */
struct image_base {
	struct memory_size size;
	/* For one process that was traced twice, the time between the traces; else 0. */
	uint64_t uncovered_time;
};

struct image_snapshot {
	struct image_facts facts;
	struct view_snapshot views[VIEW_COUNT];
	struct timeline timeline;
	struct point now; /* what follows the timeline's last point */
	/* The regions in address order, until gather.h turns them into `parts`. */
	struct region *regions;
	size_t region_count;
	struct listed_block *listed; /* single blocks for --show-allocs, sorted by row */
	size_t listed_count;
	struct part *parts;
	/* The mappings that were there before tracing, by kind. For an image that is traced from
	 * its start, these are what exec mapped. */
	struct part before_tracing[MEMORY_KIND_COUNT];
	bool has_residency; /* its pages have been scanned, so it has an account */
	/* The process has children that are not traced and that matter more than it does; a note
	 * names them. */
	bool has_untraced_children;
	struct rss_account account;
	struct image_base base;
	enum { IN_BOTH, ONLY_IN_BASE, NOT_IN_BASE } compared;
};

struct snapshot {
	bool final;	  /* this is the last snapshot of the run */
	time_t wall_time; /* the calendar time at which it was taken */
	/* When tracing began and when the snapshot was taken, in nanoseconds on the monotonic
	 * clock. */
	uint64_t began, taken;
	/* --older in nanoseconds: younger blocks do not count as live. */
	uint64_t min_age;
	uint32_t sample_rate; /* one allocation in this many is traced (--sample-rate) */
	char *unit_function;  /* the function that --per names; or NULL */
	bool timed;	      /* the CPU time in the allocator was sampled (--time) */
	bool lists_blocks;    /* the images list single blocks (--show-allocs) */
	bool sizes_limited;   /* only blocks of some sizes were traced (-z or -Z) */
	/* Allocbpf found the processes itself, so there may be many, and reports rank them. */
	bool ranks_processes;
	bool is_comparison;
	time_t base_time;     /* in a comparison, the `wall_time` of the earlier profile */
	struct losses losses; /* of all images */
	struct image_snapshot *images;
	size_t image_count;
	const struct names *names;
	char **notes; /* what else a reader should know */
	size_t note_count;
	uint64_t own_memory; /* the bytes that allocbpf itself was using */
	atomic_uint references;
	/* Called with `context` once the snapshot has been destroyed, to return its memory to the
	 * budget. May be NULL. */
	void (*on_destroyed)(void *context);
	void *context;
};

#define for_each_image(each, snapshot)                            \
	for (struct image_snapshot * (each) = (snapshot)->images; \
	     (each) && (each) < (snapshot)->images + (snapshot)->image_count; (each)++)

/* Which images a snapshot has. */
struct scope {
	uint64_t ended_since; /* images that ended before this time are left out */
	int pid;	      /* 0 for all */
	bool brief; /* take only the views' totals, with no rows and no resident figures */
};

/* The most blocks that are listed for one image, except that each stack gets at least one. */
#define MAX_LISTED_BLOCKS 16384

/* What the budget keeps free for a snapshot, and for the work of the most demanding report. */
#define SNAPSHOT_BYTES_PER_REGION (sizeof(struct region) + sizeof(struct part) + sizeof(uint64_t))
/* For the index of one selection; that of a second fits in the report's working memory. */
#define INDEX_BYTES_PER_ROW sizeof(void *)
/* For walking a call tree. */
#define SCRATCH_BYTES_PER_ROW 80
/* For each distinct frame, in the tables that a format builds. */
#define REPORT_BYTES_PER_FRAME 96
size_t snapshot_bytes_for_view(const struct view *view);
size_t snapshot_bytes_for_image(const struct image *image);

const struct snapshot *snapshot_retain(const struct snapshot *snapshot);

/* Releases one reference. SNAPSHOT may be NULL. */
void snapshot_release(const struct snapshot *snapshot);

/* Leaves the image as if the view had not been traced. */
void image_drop_view(struct image_snapshot *image, enum view_kind view);

/* Adds a note for the reader of the report. The snapshot takes ownership of TEXT. */
void snapshot_note(struct snapshot *snapshot, char *text);

/* Returns the nanoseconds from the start of tracing to TIME. Tracing starts when the last probe is
 * live, so an earlier TIME gives 0. */
static inline uint64_t snapshot_elapsed(const struct snapshot *snapshot, uint64_t time)
{
	return time - MIN(time, snapshot->began);
}

static inline bool image_has_view(const struct image_snapshot *image, enum view_kind view)
{
	return image->facts.traced_from[view];
}

/* Whether the image's resident figures are recent enough to describe it as it is, or as it was at
 * its end. */
static inline bool image_knows_residency(const struct image_snapshot *image)
{
	return image->has_residency && !image->account.is_outdated;
}

static inline const struct unprobed_growth *
image_unprobed_growth(const struct image_snapshot *image)
{
	return &image->views[VIEW_HEAP].unprobed;
}

static inline bool image_has_unprobed_growth(const struct image_snapshot *image)
{
	return image_unprobed_growth(image)->bytes;
}

/* The view that stands for the image where there is room for only one: the first that it has. */
enum view_kind image_main_view(const struct image_snapshot *image);

/* The view that a reader should look at first. If memory grows that no probed allocator explains,
 * that is the one which shows where it was mapped. */
static inline enum view_kind image_leading_view(const struct image_snapshot *image)
{
	return image_has_unprobed_growth(image) ? VIEW_PAGES : image_main_view(image);
}

static inline uint64_t image_followed_until(const struct snapshot *snapshot,
					    const struct image_snapshot *image)
{
	return image->facts.ended ?: snapshot->taken;
}

/* Whether the view's figures stand still, because its probes were taken off. */
static inline bool image_view_is_frozen(const struct image_snapshot *image, enum view_kind view)
{
	return view_types[view].from_allocator && image->facts.probes_off;
}

static inline uint64_t image_traced_until(const struct snapshot *snapshot,
					  const struct image_snapshot *image, enum view_kind view)
{
	return image_view_is_frozen(image, view) ? image->facts.probes_off
						 : image_followed_until(snapshot, image);
}

/* These return how long the image has been followed, and for how much of that time its heap was
 * traced, in nanoseconds. */
uint64_t image_duration(const struct snapshot *snapshot, const struct image_snapshot *image);
uint64_t image_heap_duration(const struct snapshot *snapshot, const struct image_snapshot *image);

/* Where TIME lies along the image's timeline, which starts once every probe is live. */
uint64_t image_time_into(const struct snapshot *snapshot, const struct image_snapshot *image,
			 uint64_t time);

/* Whether the image's RSS account separates live blocks from the allocator's free memory. That
 * needs the table of live blocks, which is freed when the probes are removed. */
static inline bool image_accounts_for_heap(const struct image_snapshot *image)
{
	return image_has_view(image, VIEW_HEAP) && !image->facts.probes_off;
}

/* In a comparison, by how much RSS changed between the two traces. */
static inline int64_t image_uncovered_change(const struct image_snapshot *image)
{
	return (int64_t)(image->account.start.rss_bytes - image->base.size.rss_bytes);
}

struct losses image_losses(const struct image_snapshot *image);
enum accuracy view_accuracy(const struct snapshot *snapshot, const struct image_snapshot *image,
			    enum view_kind view);

/* Returns the worst accuracy among the image's views. */
enum accuracy image_accuracy(const struct snapshot *snapshot, const struct image_snapshot *image);
