/* A region: one span of a process's address space, with its kind, its file, and how much of it is
 * resident. These are the types that the live table of regions (regions.h) shares with snapshots,
 * and with the scans that run on other threads. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The kinds of memory. Each row has the enum constant, its value in JSON, and its words in
 * reports. */
#define MEMORY_KINDS(X)                                         \
	X(MEMORY_ANONYMOUS, "anonymous", "anonymous")           \
	X(MEMORY_FILE, "file", "file")                          \
	X(MEMORY_SHARED, "shared", "shared")                    \
	X(MEMORY_THREAD_STACK, "thread_stack", "thread stacks") \
	X(MEMORY_ALLOCATOR, "allocator", "allocator")           \
	X(MEMORY_LIBRARY, "library", "library")

#define MEMORY_KIND_NAME(name, key, words) name,
enum memory_kind { MEMORY_KINDS(MEMORY_KIND_NAME) MEMORY_KIND_COUNT };

extern const struct memory_kind_labels {
	const char *key, *words;
} memory_kinds[MEMORY_KIND_COUNT];

/* The states of a page that is in use. PAGE_BACKED is resident, and belongs to a file or to shared
 * memory. */
enum page_state { PAGE_ANONYMOUS, PAGE_BACKED, PAGE_SWAPPED, PAGE_STATE_COUNT };

/* Returns the kind under which to count the pages in STATE of a region of KIND. A page of a private
 * mapping becomes anonymous memory when it is written to, but a library's few such pages stay with
 * the library. */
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
	int64_t held[HOLDER_COUNT];	  /* the anonymous bytes, by who holds them */
	int64_t older[MEMORY_KIND_COUNT]; /* the bytes in regions that are older than the trace */
};

/* Returns the fraction SHARE of LENGTH bytes, in bytes, rounded to whole pages. */
uint64_t share_of_pages(uint64_t length, float share, uint64_t page_size);

/* The stack of a region that is older than the trace. */
#define BEFORE_TRACING 0

/* The path of a mapped file. It is reference-counted, and shared by the regions of that file and by
 * snapshots, on any thread. */
struct file_name {
	atomic_uint references;
	/* How many of the references are from live regions, whose budget is charged for the
	 * name. */
	uint32_t regions;
	char path[];
};

/* Returns a new name with one reference, which is the caller's. */
struct file_name *file_name_create(const char *path);
struct file_name *file_name_retain(struct file_name *name);
void file_name_release(struct file_name *name);

/* The bytes that the name for PATH takes. */
size_t file_name_size(const char *path);

/* A region as a snapshot has it. */
struct region {
	uint64_t start, end;
	struct file_name *file; /* or NULL */
	uint32_t stack;
	uint32_t weight : 24; /* how many regions this one stands for (thinning.h) */
	uint32_t kind : 8;    /* enum memory_kind */
	/* The fraction of the region, from 0 to 1, that was in each state at the last scan. These
	 * are fractions and not sizes, so that they still hold for each piece if the region is
	 * cut. */
	float shares[PAGE_STATE_COUNT];
	bool is_block; /* the region is one heap block: see HOLDER_BLOCK */
};

/* Orders by stack, then kind, then path. */
int regions_by_origin(const void *left, const void *right);
