/* The address space of one process, as regions that each know the stack that mapped them.
 *
 * It is built by replaying the process's calls of mmap, munmap and the like, and the figures of the
 * pages view follow every change. Regions never overlap. Those that were there before tracing have
 * no stack. When memory runs out, neighbours from one stack are joined, and if that is not enough,
 * small regions are thinned (thinning.h).
 *
 * A segment is a piece of System V shared memory, which shmat attaches and shmdt detaches. */
#pragma once

#include "user/base/budget.h"
#include "user/base/ranges.h"
#include "user/profile/region.h"
#include "user/profile/stacks.h"

struct regions {
	struct ranges ranges;
	struct budget budget;
	struct ranges own; /* what allocbpf has had mapped, which is no part of the program */
	struct ranges unconfirmed;	     /* during a check: see reconcile.h */
	uint64_t largest_segment, page_size; /* in bytes */
	struct stacks *stacks;
	struct view *view;
	/* The file that was mapped last, as the next mapping is often of the same file. */
	struct file_name *last_file;
	/* The size of the regions that have no stack: now, and at the view's peak. */
	uint64_t older_bytes, older_at_peak;
	struct region_sums at_start; /* the resident bytes when the RSS account (account.h) began */
	uint64_t random;	     /* the state of the random numbers for thinning */
	unsigned level;		     /* the level of thinning (thinning.h) */
	uint64_t time;		     /* the time of the last change */
};

struct new_region {
	uint64_t start, length;
	uint64_t time;
	uint32_t stack;
	enum memory_kind kind;
	const char *path; /* or NULL */
	bool is_segment;  /* the region is part of a segment, which regions_detach() unmaps whole */
	uint64_t offset;  /* where the region begins within its segment, in bytes */
	bool is_further_piece; /* the system call has already been counted, with an earlier piece */
	bool is_block;	       /* this and `shares` are as in struct region */
	float shares[PAGE_STATE_COUNT];
};

void regions_init(struct regions *regions, struct stacks *stacks, struct view *view, uint64_t seed,
		  uint64_t page_size);

/* Frees the regions, and leaves the figures of their stacks as they are. */
void regions_deinit(struct regions *regions);

void regions_map(struct regions *regions, const struct new_region *region);

/* Adds a mapping that was there already, wherever nothing newer is known. */
void regions_adopt(struct regions *regions, const struct new_region *region);

/* Removes a range of addresses. BEGAN is the time at which the system call began. Regions that were
 * mapped after it are kept, because records can arrive out of order. */
void regions_unmap(struct regions *regions, uint64_t start, uint64_t length, uint64_t began);

/* Unmaps the old range, and maps REGION with the kind and file that were there. */
void regions_move(struct regions *regions, uint64_t old_start, uint64_t old_length, uint64_t began,
		  const struct new_region *region);

/* Like regions_move(), for a range that keeps its length and may have gaps. Each piece is moved by
 * itself, so whatever is already mapped where a gap lands is kept. With KEEPS_OLD, the old range
 * stays mapped too. */
void regions_move_pieces(struct regions *regions, uint64_t old_start, bool keeps_old,
			 uint64_t began, const struct new_region *region);

/* Unmaps every piece that is left of the segment which was attached at START. */
void regions_detach(struct regions *regions, uint64_t start, uint64_t began);

/* Notes that a span is a block which has a mapping to itself, and which the heap view has not seen.
 * Spares what was mapped after BEGAN. */
void regions_note_older_block(struct regions *regions, uint64_t start, uint64_t end,
			      uint64_t began);

/* Notes that an allocator has handed out ADDRESS. If that lies in an older mapping whose use was
 * unknown, the mapping is marked as the allocator's. */
void regions_note_block(struct regions *regions, uint64_t address);

/* Notes a mapping that the process has made for allocbpf. */
void regions_map_own(struct regions *regions, uint64_t start, uint64_t length, uint64_t time);

/* Extends the thread stack whose lowest address is END down to START, over unmapped addresses.
 * Returns false if no thread stack begins at END. */
bool regions_grow_stack(struct regions *regions, uint64_t start, uint64_t end, uint64_t time);

/* Compares the regions with the kernel's last figures for an exiting process: the total that it has
 * mapped, and the lowest address of its main stack. Returns false if the figures show that a change
 * has been missed. */
bool regions_agree_at_exit(struct regions *regions, uint64_t mapped_bytes, uint64_t stack_start,
			   uint64_t time);

/* Reduces the number of regions by at least COUNT, unless there are very few. */
void regions_shrink(struct regions *regions, size_t count);

/* Gives the regions whose stacks have just been folded to the `other` row. */
void regions_retarget(struct regions *regions);
