/* Saved profiles: a snapshot with its names, which can be read anywhere.
 *
 * A file is 16 bytes of head and then one gzip stream of records, each with its length before it.
 * saved.proto describes the records. */
#pragma once

#include "user/base/error.h"
#include "user/profile/snapshot.h"

#define SAVED_ENDING ".allocbpf"
#define SAVED_VERSION 1
#define SAVED_MAGIC \
	"\x89"      \
	"allocbpf\r\n\x1a"
#define MAX_SAVED_RECORD_BYTES MIB
#define MAX_SAVED_SOURCES 64 /* of one frame */

struct saved_head {
	char magic[sizeof(SAVED_MAGIC) - 1];
	uint32_t version; /* least significant byte first, like the lengths */
};

/* Errors stay in the stream. */
void saved_write(FILE *stream, const struct snapshot *snapshot);

/* Holds the names of the profiles that are read through it, so that their frames can be compared.
 */
struct archive;

/* What the profiles inflate to, and the memory that they take, must each be within LIMIT. */
struct archive *archive_create(size_t limit);

/* After its snapshots. */
void archive_destroy(struct archive *archive);

/* NAME is for messages. */
struct error *archive_read(struct archive *archive, FILE *stream, const char *name,
			   struct snapshot **snapshot);
