/* A snapshot: a copy of the profile's figures at one moment, from which every report is made.
 *
 * It has an entry for each process image, each of those has one for each view, and each view has a
 * row for each stack. A saved profile holds the same.
 *
 * A snapshot begins as a draft that only its maker has. The profile's thread copies the figures,
 * and the thread that asked sums them and judges the trends. That thread may also drop a view, or
 * turn the figures into changes since an earlier profile. Then it hands the snapshot to a selection
 * (selection.h), and from there on no figure changes, and no row moves or goes. The snapshot is
 * counted, and is destroyed when its last reference is released, on any thread.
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
	/* Where it is, as "thread stacks", if an empty heap view is all that makes it count. */
	char place[32];
};

struct view_snapshot {
	struct cost cost;	    /* of all its stacks, shown or not */
	struct cost base;	    /* in a comparison */
	double rate, resident_rate; /* the sums of its stacks' */
	bool has_resident_rates;
	uint64_t peak_time;
	uint64_t older_at_peak; /* the pages view's bytes without a stack, at that time */
	uint64_t runtime_bytes; /* the live bytes of a language runtime's own threads */
	uint32_t runtime;	/* the enum runtime_id of that */
	uint64_t whole_bytes;	/* the live bytes on complete stacks */
	uint64_t resident_bytes, swapped_bytes;
	struct losses losses;
	struct unprobed_growth unprobed; /* of the heap view, even if no allocator was found */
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
	struct point now;	/* what follows the timeline's last point */
	struct region *regions; /* by address, until they are gathered into parts */
	size_t region_count;
	struct listed_block *listed; /* by row, for --show-allocs */
	size_t listed_count;
	struct part *parts;
	/* For an image that is traced from its start, these are what exec mapped. */
	struct part before_tracing[MEMORY_KIND_COUNT];
	bool has_residency;	    /* its pages have been scanned, so it has an account */
	bool has_untraced_children; /* that matter more than it does. A note names them. */
	struct rss_account account;
	struct image_base base;
	enum { IN_BOTH, ONLY_IN_BASE, NOT_IN_BASE } compared;
};

struct snapshot {
	bool final;
	time_t wall_time;
	uint64_t began, taken; /* on the records' clock */
	uint64_t min_age;
	uint32_t sample_rate;
	char *unit_function; /* of --per; or NULL */
	bool timed;	     /* by --time */
	bool lists_blocks;
	bool sizes_limited;   /* by -z or -Z */
	bool ranks_processes; /* they were found, not named, and may be many */
	bool is_comparison;
	time_t base_time;
	struct losses losses; /* of all images */
	struct image_snapshot *images;
	size_t image_count;
	const struct names *names;
	char **notes; /* what else a reader should know */
	size_t note_count;
	uint64_t own_memory;
	atomic_uint references;
	/* Called once it has been destroyed, to give its room back; or NULL. */
	void (*on_destroyed)(void *context);
	void *context;
};

#define for_each_image(each, snapshot)                            \
	for (struct image_snapshot * (each) = (snapshot)->images; \
	     (each) && (each) < (snapshot)->images + (snapshot)->image_count; (each)++)

/* Which images a snapshot has. */
struct scope {
	uint64_t ended_since; /* those that ended before it are left out */
	int pid;	      /* 0 for all */
	bool brief; /* the views' own figures alone: no rows, and nothing of what is resident */
};

#define MAX_LISTED_BLOCKS 16384 /* for an image; but each stack gets one */

/* What the budget keeps free for a snapshot, and for the work of the most demanding report. */
#define SNAPSHOT_BYTES_PER_REGION (sizeof(struct region) + sizeof(struct part) + sizeof(uint64_t))
#define INDEX_BYTES_PER_ROW sizeof(void *) /* of one selection; a second fits in the scratch */
#define SCRATCH_BYTES_PER_ROW 80	   /* of a call tree */
#define REPORT_BYTES_PER_FRAME 96	   /* distinct, in a format's tables */
size_t snapshot_bytes_for_view(const struct view *view);
size_t snapshot_bytes_for_image(const struct image *image);

const struct snapshot *snapshot_retain(const struct snapshot *snapshot);

/* Takes NULL. */
void snapshot_release(const struct snapshot *snapshot);

/* Leaves the image as if the view had not been traced. */
void image_drop_view(struct image_snapshot *image, enum view_kind view);

/* Takes over TEXT. */
void snapshot_note(struct snapshot *snapshot, char *text);

/* What was attached before the last probe was live counts as there from the start. */
static inline uint64_t snapshot_elapsed(const struct snapshot *snapshot, uint64_t time)
{
	return time - MIN(time, snapshot->began);
}

static inline bool image_has_view(const struct image_snapshot *image, enum view_kind view)
{
	return image->facts.traced_from[view];
}

/* Whether its resident figures can stand for the image as it is, or as it was at its end. */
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

/* How long the image has been followed, and for how much of that its heap view has been. */
uint64_t image_duration(const struct snapshot *snapshot, const struct image_snapshot *image);
uint64_t image_heap_duration(const struct snapshot *snapshot, const struct image_snapshot *image);

/* Where TIME lies along the image's timeline, which starts once every probe is live. */
uint64_t image_time_into(const struct snapshot *snapshot, const struct image_snapshot *image,
			 uint64_t time);

/* Whether its account tells the heap from the allocator's slack. That takes the blocks, which go
 * with the probes. */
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

/* The worst of its views'. */
enum accuracy image_accuracy(const struct snapshot *snapshot, const struct image_snapshot *image);
