/* The profile at one moment. Every report is a function of one snapshot.
 *
 * The profile's thread takes it, which only copies figures. The reporting thread then adds what
 * is resident, ranks the rows and names the frames; from there on it does not change. */
#pragma once

#include "user/profile/names.h"
#include "user/profile/profile.h"

#include <regex.h>
#include <time.h>

enum sort_key { SORT_LIVE, SORT_COUNT, SORT_TOTAL };

/* The memory of one kind and file under one stack. */
struct part {
	enum memory_kind kind;
	const struct file_name *file; /* or NULL */
	uint64_t reserved_bytes, resident_bytes;
};

struct row {
	struct trace *trace; /* NULL for the row of stacks that were folded away */
	struct cost cost;
	uint32_t stack;
	uint32_t first_block, block_count; /* in the image's list */
	/* The pages view alone has these. */
	uint32_t part_count;
	struct part *parts; /* the largest first */
	uint64_t resident_bytes;
};

struct view_snapshot {
	struct cost cost;
	uint64_t peak_bytes;
	uint64_t jvm_bytes;	 /* the live bytes of a JVM's own threads */
	uint64_t whole_bytes;	 /* the live bytes on complete stacks */
	uint64_t resident_bytes; /* of the pages view */
	struct losses losses;
	struct row *rows;
	size_t row_count;
	size_t hidden_count; /* the rows below the top that have any of what they were ranked by */
	struct cost hidden;
};

/* A live block that stands for `weight` bytes of the heap. */
struct block_sample {
	uint64_t start, end;
	uint64_t weight;
};

struct listed_block {
	uint64_t address, size;
	uint32_t row;
};

/* Why RSS is not what it was. The changes add up to rss_bytes - rss_at_start. */
struct rss_account {
	uint64_t rss_at_start;
	int64_t heap;	   /* the resident part of the live blocks */
	int64_t allocator; /* what it holds beyond them; without a heap view, all that it holds */
	int64_t mappings;
	int64_t files;
	int64_t unexplained;
};

struct image_snapshot {
	struct image_facts facts;
	struct view_snapshot views[VIEW_COUNT];
	struct region *regions; /* by address, until they are gathered into parts */
	uint64_t *resident;	/* for each region; NULL if that could not be read */
	size_t region_count;
	struct block_sample *samples; /* by address */
	size_t sample_count;
	struct listed_block *listed; /* by row, for --show-allocs */
	size_t listed_count;
	struct part *parts;
	struct part before_tracing[MEMORY_KIND_COUNT];
	bool has_residency;
	struct rss_account account;
};

struct snapshot {
	bool final;
	time_t wall_time;
	uint64_t began, taken; /* on the records' clock */
	enum sort_key sort;
	uint64_t min_age;
	uint32_t sample_rate;
	bool lists_blocks;
	bool threads_selected; /* by --thread */
	bool sizes_limited;    /* by -z or -Z */
	struct losses losses;  /* of all images */
	struct image_snapshot *images;
	size_t image_count;
	const struct names *names;
	char **notes; /* what else a reader should know */
	size_t note_count;
	uint64_t own_memory;
};

/* Images that ended before ENDED_SINCE are left out. */
struct snapshot *snapshot_take(struct profile *profile, uint64_t time, uint64_t ended_since);
void snapshot_destroy(struct snapshot *snapshot);
void image_snapshot_deinit(struct image_snapshot *image);

/* Which rows of each view are shown. The view's own figures still cover them all. */
struct selection {
	enum sort_key sort;
	size_t top;	       /* 0 for all */
	const regex_t *thread; /* or NULL */
};

void snapshot_rank(struct snapshot *snapshot, const struct selection *selection);

/* Takes over TEXT. */
void snapshot_note(struct snapshot *snapshot, char *text);

uint64_t cost_by(const struct cost *cost, enum sort_key sort);

/* What was attached before the last probe was live counts as there from the start. */
static inline uint64_t snapshot_elapsed(const struct snapshot *snapshot, uint64_t time)
{
	return time - MIN(time, snapshot->began);
}

static inline bool image_has_view(const struct image_snapshot *image, enum view_kind view)
{
	return image->facts.traced_from[view];
}

static inline uint64_t image_traced_until(const struct snapshot *snapshot,
					  const struct image_snapshot *image)
{
	return image->facts.ended ?: snapshot->taken;
}

struct losses image_losses(const struct image_snapshot *image);
enum accuracy view_accuracy(const struct snapshot *snapshot, const struct image_snapshot *image,
			    enum view_kind view);

/* The worst of its views'. */
enum accuracy image_accuracy(const struct snapshot *snapshot, const struct image_snapshot *image);
