/* The address space of one process, as regions that each know the stack that mapped them.
 *
 * It is built by replaying the process's calls of mmap, munmap and the like, and the figures of the
 * pages view follow every change. Regions never overlap. Those that were there before tracing have
 * no stack. When memory runs out, neighbours from one stack are joined, and if that is not enough,
 * small regions are thinned (thinning.h). */
#pragma once

#include "user/base/budget.h"
#include "user/base/ranges.h"
#include "user/profile/region.h"
#include "user/profile/stacks.h"

struct regions {
	struct ranges ranges;
	struct budget budget;
	struct ranges own; /* what allocbpf has had mapped, which is no part of the program */
	struct ranges unconfirmed; /* during a check: see reconcile.h */
	uint64_t largest_segment, page_size;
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

void regions_init(struct regions *regions, struct stacks *stacks, struct view *view, uint64_t seed,
		  uint64_t page_size);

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

/* Gives the regions whose stacks have just been folded to the `other` row. */
void regions_retarget(struct regions *regions);
