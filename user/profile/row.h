/* A row of a snapshot: one stack with its figures and its trend, and the keys that rank rows.
 *
 * Each view also has at most one row without a stack. It sums the stacks that were folded away when
 * the profile ran out of room, so that the rows always add up to their view. A row owns a reference
 * to its trace, its history and its base. Its parts and its listed blocks belong to the struct
 * image_snapshot of its process (snapshot.h). */
#pragma once

#include "user/profile/pool_kinds.h"
#include "user/profile/regions.h"

/* The keys that rows can be ranked by. Each has its enum constant, its word for --sort, and its
 * unit. */
#define SORT_KEYS(X)                                  \
	X(SORT_LIVE, "live", UNIT_BYTES)              \
	X(SORT_COUNT, "count", UNIT_COUNT)            \
	X(SORT_TOTAL, "total", UNIT_BYTES)            \
	X(SORT_PEAK, "peak", UNIT_BYTES)              \
	X(SORT_GROWTH, "growth", UNIT_BYTES_A_SECOND) \
	X(SORT_TEMPORARY, "temporary", UNIT_COUNT)    \
	X(SORT_TIME, "time", UNIT_SAMPLES)            \
	X(SORT_RESIDENT, "resident", UNIT_BYTES)

#define SORT_KEY_NAME(name, word, unit) name,
enum sort_key { SORT_KEYS(SORT_KEY_NAME) SORT_KEY_COUNT };

extern const struct sort_key_type {
	const char *word;
	enum { UNIT_BYTES, UNIT_COUNT, UNIT_BYTES_A_SECOND, UNIT_SAMPLES } unit;
} sort_keys[SORT_KEY_COUNT];

/* The memory of one kind and file under one stack. */
struct part {
	enum memory_kind kind;
	const struct file_name *file; /* or NULL */
	uint64_t reserved_bytes, resident_bytes;
};

enum verdict { VERDICT_TOO_EARLY, VERDICT_FLAT, VERDICT_GROWING };

extern const char *const verdict_keys[];

struct trend {
	enum verdict verdict;
	/* The row's live bytes rise because it replaces blocks older than the trace. This is
	 * certain if the verdict is flat, and only suspected if the verdict is too early. */
	bool replacing;
	/* The growth of the live bytes, in bytes a second, less the part that only replaces older
	 * blocks. */
	double rate;
	/* The growth of the resident and swapped bytes, in bytes a second, if the view knows
	 * them. */
	double resident_rate;
};

struct row {
	struct trace *trace; /* NULL for the row of stacks that were folded away */
	struct cost cost;
	struct cost *base; /* in a comparison, the row's cost in the earlier profile; else NULL */
	struct trend trend;
	/* If the stack merely got more memory for a pool (pool_kinds.h), the kind of that pool;
	 * else NULL. The trend then describes the pool, and is shown without its verdict. This is
	 * set once the frames have names. */
	const struct pool_kind *pool;
	/* NULL unless the row is large or growing. */
	struct history *history;
	/* For judging the trend: the live bytes and blocks, including those that --older hides, and
	 * how many of the blocks reuse the address of a block older than the trace. */
	uint64_t held_bytes, held_count, reuse_count;
	uint32_t stack;			   /* the stack's index in the profile's table */
	uint32_t first_block, block_count; /* the row's range within the image's `listed` blocks */
	uint32_t part_count;
	/* How many of the live bytes were resident, and swapped, at the last scan. */
	uint64_t resident_bytes, swapped_bytes;
	/* The pages view alone has parts. */
	struct part *parts; /* the largest first */
};

void row_deinit(struct row *row);

/* Adds PART's figures to SUM. */
void row_add(struct row *sum, const struct row *part);

/* Returns the row's figure for the key SORT. In a comparison, returns the change in that figure. */
int64_t row_value(const struct row *row, enum sort_key sort);

/* These return the figure in the earlier and in the later profile of a comparison. Outside a
 * comparison, the earlier figure is 0. */
int64_t row_value_before(const struct row *row, enum sort_key sort);
int64_t row_value_after(const struct row *row, enum sort_key sort);
