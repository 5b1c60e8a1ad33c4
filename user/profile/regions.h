/* The address space of a process, as regions that know which stack mapped them.
 *
 * In a full pool, neighbours from one stack are joined; if that is not enough, small regions
 * are thinned as blocks are. */
#pragma once

#include "user/base/ranges.h"
#include "user/profile/stacks.h"

/* Name, JSON value, and words. */
#define MEMORY_KINDS(X)                                         \
	X(MEMORY_ANONYMOUS, "anonymous", "anonymous")           \
	X(MEMORY_FILE, "file", "file")                          \
	X(MEMORY_SHARED, "shared", "shared")                    \
	X(MEMORY_THREAD_STACK, "thread_stack", "thread stacks") \
	X(MEMORY_ALLOCATOR, "allocator", "allocator")           \
	X(MEMORY_LIBRARY, "library", "library")

#define MEMORY_KIND_NAME(name, key, words) name,
enum memory_kind { MEMORY_KINDS(MEMORY_KIND_NAME) MEMORY_KIND_COUNT };

const char *memory_kind_key(enum memory_kind kind);
const char *memory_kind_words(enum memory_kind kind);

/* What a page that is in use can be. A backed one is resident, in a file or in shared memory. */
enum page_state { PAGE_ANONYMOUS, PAGE_BACKED, PAGE_SWAPPED, PAGE_STATE_COUNT };

/* A page of a private mapping becomes anonymous memory when it is written to. A library's few such
 * pages stay with the library. */
static inline enum memory_kind kind_of_pages(enum memory_kind kind, enum page_state state)
{
	return state != PAGE_BACKED && (kind == MEMORY_FILE || kind == MEMORY_SHARED)
		       ? MEMORY_ANONYMOUS
		       : kind;
}

/* Who holds a region's anonymous pages. HOLDER_BLOCK is for a block that is older than the heap
 * view, and is known only because it has a mapping to itself. */
enum holder { HOLDER_PROGRAM, HOLDER_ALLOCATOR, HOLDER_BLOCK, HOLDER_COUNT };

static inline enum holder holder_of(enum memory_kind kind, bool is_block)
{
	return is_block			  ? HOLDER_BLOCK
	       : kind == MEMORY_ALLOCATOR ? HOLDER_ALLOCATOR
					  : HOLDER_PROGRAM;
}

/* The resident bytes of all regions. */
struct region_sums {
	int64_t held[HOLDER_COUNT];	  /* the anonymous ones */
	int64_t older[MEMORY_KIND_COUNT]; /* those in regions that are older than the trace */
};

/* So much of LENGTH, in whole pages. */
uint64_t share_of_pages(uint64_t length, float share);

/* The stack of a region that is older than the trace. */
#define BEFORE_TRACING 0

/* Shared by the regions of one file and by snapshots, on any thread. */
struct file_name {
	atomic_uint references;
	uint32_t regions; /* how many of those are regions, which pay for it */
	char path[];
};

/* With one reference. */
struct file_name *file_name_create(const char *path);
void file_name_release(struct file_name *name);

/* A region as a snapshot has it. */
struct region {
	uint64_t start, end;
	struct file_name *file; /* or NULL */
	uint32_t stack;
	uint32_t weight : 24;
	uint32_t kind : 8;
	/* How much of it was in each state at the last scan. These are shares and not sizes, so
	 * that they hold for each piece of a region that is cut. */
	float shares[PAGE_STATE_COUNT];
	bool is_block;
};

struct regions {
	struct ranges ranges;
	struct budget budget;
	struct ranges own;    /* what allocbpf has had mapped, which is no part of the program */
	struct ranges doubts; /* during a check: see doubts.h */
	uint64_t largest_segment;
	struct stacks *stacks;
	struct view *view;
	struct file_name *last_file;	     /* the next mapping is often of the same */
	uint64_t older_bytes, older_at_peak; /* of the regions that have no stack */
	struct region_sums at_start;	     /* of the account */
	uint64_t random;
	unsigned level; /* of thinning */
	uint64_t time;	/* of the last change */
};

struct new_region {
	uint64_t start, length;
	uint64_t time;
	uint32_t stack;
	enum memory_kind kind;
	const char *path;      /* or NULL */
	bool is_segment;       /* it is unmapped whole, by regions_detach() */
	uint64_t offset;       /* in its segment */
	bool is_further_piece; /* of a call that has been counted */
	bool is_block;
	float shares[PAGE_STATE_COUNT];
};

void regions_init(struct regions *regions, struct stacks *stacks, struct view *view, uint64_t seed);

/* Leaves the stacks' figures as they are. */
void regions_deinit(struct regions *regions);

void regions_map(struct regions *regions, const struct new_region *region);

/* Adds a mapping that was there already, wherever nothing newer is known. */
void regions_adopt(struct regions *regions, const struct new_region *region);

/* Spares what was mapped after BEGAN. */
void regions_unmap(struct regions *regions, uint64_t start, uint64_t length, uint64_t began);

/* Unmaps the old range, and maps REGION with the kind and file that were there. */
void regions_move(struct regions *regions, uint64_t old_start, uint64_t old_length, uint64_t began,
		  const struct new_region *region);

/* The same for a range that keeps its length, and may have gaps. Each piece is moved by itself, so
 * what lies in the new place of a gap stays. */
void regions_move_pieces(struct regions *regions, uint64_t old_start, bool keeps_old,
			 uint64_t began, const struct new_region *region);

/* Unmaps every piece that is left of the segment which was attached at START. */
void regions_detach(struct regions *regions, uint64_t start, uint64_t began);

/* Notes that a span is a block which has a mapping to itself, and which the heap view has not seen.
 * Spares what was mapped after BEGAN. */
void regions_note_older_block(struct regions *regions, uint64_t start, uint64_t end,
			      uint64_t began);

/* Notes that an allocator has handed out ADDRESS, which shows whose an older mapping is. */
void regions_note_block(struct regions *regions, uint64_t address);

/* Notes a mapping that the process has made for allocbpf. */
void regions_map_own(struct regions *regions, uint64_t start, uint64_t length, uint64_t time);

/* Extends the stack that begins at END down to START, over a gap. False if none begins there. */
bool regions_grow_stack(struct regions *regions, uint64_t start, uint64_t end, uint64_t time);

/* Takes the kernel's last figures for a process: all that it has mapped, and how far its main stack
 * has grown. False if those show that a change has been missed. */
bool regions_agree_at_exit(struct regions *regions, uint64_t mapped_bytes, uint64_t stack_start,
			   uint64_t time);

/* Makes them fewer by at least COUNT, unless they are very few. */
void regions_shrink(struct regions *regions, size_t count);

void regions_retarget(struct regions *regions);

/* After a process has ended, only sums matter: leaves one region per stack, kind and file. */
void regions_condense(struct regions *regions);

/* In address order. Each holds a reference to its file name. */
struct region *regions_copy(const struct regions *regions, size_t *count);

/* Orders by stack, then kind, then path. */
int regions_by_origin(const void *left, const void *right);
