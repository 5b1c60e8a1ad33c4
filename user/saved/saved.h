/* Saved profiles: a snapshot with its names in a file, which can be read on any machine.
 *
 * A file is 16 bytes of head and then one gzip stream of records, each with its length before
 * it. saved.proto describes the records. Reading one gives a snapshot from which every report is
 * the same as from the live one, but for the blocks that --show-allocs lists. Every file that a
 * release has written stays readable, which tests/saved checks. A file may be hostile, so the
 * reader checks each record, and keeps to a limit on memory. */
#pragma once

#include "user/base/error.h"
#include "user/profile/runtime_table.h"
#include "user/profile/selection.h"

#define SAVED_ENDING ".allocbpf"
#define SAVED_VERSION 1
#define SAVED_MAGIC \
	"\x89"      \
	"allocbpf\r\n\x1a"
#define MAX_SAVED_RECORD_BYTES MIB
/* The most functions in one frame, with the inlined ones. */
#define MAX_SAVED_SOURCES 64

/* Saved files hold the numeric values of the enums below, and the limits below bound what a reader
 * accepts. An older allocbpf would refuse a file that exceeds them, or overlook a new kind of loss,
 * so changing any of them needs a new SAVED_VERSION. */
#define IN_SAVED_FILES(facts) _Static_assert(facts, "saved files depend on these numbers")

IN_SAVED_FILES(LOSS_EVENTS == 0 && LOSS_RELEASES == 1 && LOSS_COVERAGE == 2 && LOSS_THINNED == 3 &&
	       LOSS_FOLDED == 4 && LOSS_EVICTED == 5 && LOSS_UNATTRIBUTED == 6 &&
	       LOSS_PROCESSES == 7 && FIRST_KIND_OF_EVENT == 8);
IN_SAVED_FILES(LOSS_ALLOCATION_EVENTS == 8 && LOSS_RELEASE_EVENTS == 9);
IN_SAVED_FILES(END_NOT_YET == 0 && END_EXIT == 1 && END_SIGNAL == 2 && END_OOM == 3 &&
	       END_EXEC == 4 && END_UNKNOWN == 5);
IN_SAVED_FILES(WALK_ROOT == 1 && WALK_NO_RULE == 2 && WALK_TOO_DEEP == 3 && WALK_UNREADABLE == 4 &&
	       WALK_DEAD_END == 5 && WALK_FRAME_POINTERS == 6 && WALK_UNKNOWN_RUNTIME == 7 &&
	       WALK_PARKED == 8);
IN_SAVED_FILES(RUNTIME_COUNT == 1);
IN_SAVED_FILES(OWNER_UNSAID == 0 && OWNER_APPLICATION == 1 && OWNER_RUNTIME == 2);
IN_SAVED_FILES(VERDICT_TOO_EARLY == 0 && VERDICT_FLAT == 1 && VERDICT_GROWING == 2);
IN_SAVED_FILES(MEMORY_ANONYMOUS == 0 && MEMORY_FILE == 1 && MEMORY_SHARED == 2 &&
	       MEMORY_THREAD_STACK == 3 && MEMORY_ALLOCATOR == 4 && MEMORY_LIBRARY == 5 &&
	       MEMORY_KIND_COUNT == 6);
IN_SAVED_FILES(MAX_FRAMES == 512 && TIMELINE_POINTS == 48);

struct saved_head {
#if __has_attribute(nonstring)
	__attribute__((nonstring))
#endif
	char magic[sizeof(SAVED_MAGIC) - 1];
	uint32_t version; /* least significant byte first, like the lengths */
};

/* Writes SELECTION (profile/selection.h) as a saved profile. The caller checks STREAM for
 * errors. */
void saved_write(FILE *stream, const struct selection *selection);

/* Like saved_write(), but replaces the file at PATH atomically: see file_replace(). */
struct error *saved_write_file(const char *path, const struct selection *selection);

/* An archive holds the frame names of all profiles that are read through it, in one table, so that
 * their frames can be compared. */
struct archive;

/* LIMIT, in bytes, bounds both the decompressed size of the profiles and the memory that they
 * take. */
struct archive *archive_create(size_t limit);

/* Every snapshot that was read through the archive must have been released first. */
void archive_destroy(struct archive *archive);

/* Reads one saved profile from STREAM into a new snapshot. NAME is the file's name in error
 * messages. */
struct error *archive_read(struct archive *archive, FILE *stream, const char *name,
			   struct snapshot **snapshot);
