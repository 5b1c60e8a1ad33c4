/* The table of views.
 *
 * A view is one way of charging a process's memory to the stacks that asked for it: the heap view
 * counts the blocks of malloc, and the pages view counts mappings. Each has the same figures
 * (cost.h), its own stacks and its own source of events.
 *
 * Reports, saved profiles, --view and the daemon's routes name no view. They loop over this table,
 * and take their words and columns from each row. Two things follow from a row's position. It is
 * the view's number in saved profiles, so a new row goes last. And a format that has room for only
 * one view shows the first that was traced. */
#pragma once

#include <stdbool.h>

struct view_type {
	const char *key;	     /* in --view, JSON, URLs, labels and the names of metrics */
	const char *heading, *title; /* in the text report, and in the HTML report */
	const char *description;
	/* The nouns for what the live count and the total count are counts of. */
	const char *item, *call;
	/* The label of the root in Massif's format, by whose first words viewers recognise the
	 * view. */
	const char *massif_root;
	const char *metric_help;
	unsigned stack_lines; /* how many lines a stack is shortened to in the text report */
	bool is_default;      /* the view is traced when --view is not given */

	/* The view's events come from a process's allocator, through uprobes or through the gate,
	 * which is the code that --fast maps into the process. So the view may be sampled, begin
	 * late or be frozen, and -z, -Z, --older, --per and --time apply to it. */
	bool from_allocator;
	/* Each item is followed from its allocation to its release. So the view knows which were
	 * temporary and whether a stack has freed any, and --show-allocs can list them. */
	bool has_blocks;
	/* The view knows how many of a stack's live bytes are resident, once the process was
	 * scanned. */
	bool has_resident_bytes;
	/* The view's live bytes are address space, which may take no memory. So resident bytes are
	 * shown beside them, are a sample type of their own in pprof, and rank what grows. */
	bool is_reserved;
	/* A stack's memory is divided into parts by kind and file, and the mappings that are older
	 * than the trace are listed too. At most one view has these, as a process has only one list
	 * of regions. */
	bool has_parts;
};

/* A row is the view's constant, its key, and its other fields. */
#define VIEWS(X, BETWEEN)                                                                         \
	X(VIEW_HEAP, "heap", .heading = "HEAP", .title = "Heap",                                  \
	  .description = "Blocks from malloc, new and the like", .item = "block", .call = "call", \
	  .massif_root = "(heap allocation functions) malloc, new and the like",                  \
	  .metric_help = "Live heap blocks that heap probes have seen.", .stack_lines = 20,       \
	  .is_default = true, .from_allocator = true, .has_blocks = true,                         \
	  .has_resident_bytes = true)                                                             \
	BETWEEN X(VIEW_PAGES, "pages", .heading = "PAGES", .title = "Pages",                      \
		  .description = "Mappings from mmap, mremap and brk", .item = "mapping",         \
		  .call = "system call",                                                          \
		  .massif_root = "(page allocation syscalls) mmap, mremap, brk, shmat",           \
		  .metric_help = "Live mappings made since watching began.", .stack_lines = 12,   \
		  .is_default = true, .has_resident_bytes = true, .is_reserved = true,            \
		  .has_parts = true)

#define VIEW_CONSTANT(constant, ...) constant,
enum view_kind { VIEWS(VIEW_CONSTANT, ) VIEW_COUNT };

extern const struct view_type view_types[VIEW_COUNT];

#define for_each_view(kind) for (enum view_kind(kind) = 0; (kind) < VIEW_COUNT; (kind)++)

/* All keys as one string literal, with the literal BETWEEN between them. */
#define VIEW_KEYS(between) VIEWS(VIEW_KEY, between)
#define VIEW_KEY(constant, key, ...) key
