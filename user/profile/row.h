/* A row of a snapshot: one stack with its figures and its trend, and the keys that rank rows.
 *
 * Each view also has at most one row without a stack. It sums the stacks that were folded away when
 * the profile ran out of room, so that the rows always add up to their view. A row owns a reference
 * to its trace, its history and its base. Its parts and its listed blocks belong to its image. */
#pragma once

#include "user/profile/pool_kinds.h"
#include "user/profile/regions.h"

/* What rows can be ranked by: its name, the word that chooses it, and what it counts. */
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
	/* Its live bytes rise as it replaces blocks older than the trace. That is known if it is
	 * flat, and suspected if it is too early to say. */
	bool replacing;
	double rate; /* of its live bytes, in bytes a second, less what only replaces others */
	double resident_rate; /* of those that are resident or swapped, if the view knows them */
};

struct row {
	struct trace *trace; /* NULL for the row of stacks that were folded away */
	struct cost cost;
	struct cost *base; /* in a comparison, what it was; else NULL */
	struct trend trend;
	/* The pool that it only extended; or NULL. The trend is then the pool's, and is shown
	 * without its verdict. It is known once the frames have names. */
	const struct pool_kind *pool;
	struct history *history;		      /* NULL unless it is large or growing */
	uint64_t held_bytes, held_count, reuse_count; /* for the trend, whatever the blocks' age */
	uint32_t stack;
	uint32_t first_block, block_count; /* in the image's list */
	uint32_t part_count;
	uint64_t resident_bytes, swapped_bytes; /* of its live bytes, at the last scan */
	/* The pages view alone has parts. */
	struct part *parts; /* the largest first */
};

void row_deinit(struct row *row);

/* Adds PART's figures to SUM. */
void row_add(struct row *sum, const struct row *part);

/* What the row has of a key; in a comparison, by how much that has changed. */
int64_t row_value(const struct row *row, enum sort_key sort);

/* The two sides of that change. Outside a comparison, a row had nothing before. */
int64_t row_value_before(const struct row *row, enum sort_key sort);
int64_t row_value_after(const struct row *row, enum sort_key sort);
