#include "user/saved/records.h"

#include "user/base/gzip.h"
#include "user/base/units.h"

#include <endian.h>
#include <string.h>
#include <zlib.h>

/* Records of next to nothing are the slowest to read, so none counts for less than this. */
#define LEAST_RECORD_BYTES 48

struct records {
	FILE *stream;
	const char *name;
	size_t limit, inflated;
	z_stream zlib;
	int status; /* zlib's */
	Bytef input[64 * KIB];
	size_t start, end; /* of what has been inflated and not yet taken */
	uint8_t output[2 * MAX_SAVED_RECORD_BYTES];
	size_t unpacked_bytes;
	_Alignas(max_align_t) char unpacked[2 * MAX_SAVED_RECORD_BYTES];
};

struct error *saved_damaged(const char *name, const char *how)
{
	return error_new("Copy it again from where it was saved.", "%s is %s", name, how);
}

struct error *saved_too_large(const char *name, size_t limit)
{
	return error_new("If you trust the file, raise --max-memory.",
			 "%s inflates to more than the %s that --max-memory leaves for it", name,
			 format_size(limit).text);
}

static struct error *unreadable(const char *name)
{
	return error_from_errno("Name a file that -w FILE.allocbpf has saved.", "cannot read %s",
				name);
}

static struct error *read_head(FILE *stream, const char *name)
{
	struct saved_head head;
	size_t length = fread(&head, 1, sizeof(head), stream);

	if (ferror(stream))
		return unreadable(name);
	if (memcmp(&head, SAVED_MAGIC, MIN(length, sizeof(head.magic))) != 0)
		return error_new("Only the files of -w FILE.allocbpf can be read back.",
				 "%s is not a saved profile", name);
	if (length < sizeof(head))
		return saved_damaged(name, length ? "truncated" : "empty");
	if (le32toh(head.version) > SAVED_VERSION)
		return error_new("Read it with a newer allocbpf.",
				 "%s is of format version %u, and this allocbpf reads up to %d",
				 name, le32toh(head.version), SAVED_VERSION);
	return head.version ? NULL : saved_damaged(name, "damaged: it has no version");
}

struct error *records_open(FILE *stream, const char *name, size_t limit, struct records **out)
{
	struct error *error = read_head(stream, name);

	if (error)
		return error;

	struct records *records = *out = xmalloc(sizeof(*records));

	memset(records, 0, offsetof(struct records, input));
	records->stream = stream;
	records->name = name;
	records->limit = limit;
	records->start = records->end = 0;
	if (inflateInit2(&records->zlib, GZIP_WINDOW_BITS) != Z_OK)
		xmalloc_failed(sizeof(*records));
	return NULL;
}

void records_close(struct records *records)
{
	if (records)
		inflateEnd(&records->zlib);
	free(records);
}

/* NULL if the stream ends first. */
static const uint8_t *take(struct records *records, size_t size)
{
	z_stream *zlib = &records->zlib;

	if (records->end - records->start < size) {
		records->end -= records->start;
		memmove(records->output, records->output + records->start, records->end);
		records->start = 0;
	}
	while (records->end - records->start < size && records->status == Z_OK) {
		if (!zlib->avail_in) {
			zlib->next_in = records->input;
			zlib->avail_in =
				fread(records->input, 1, sizeof(records->input), records->stream);
		}
		zlib->next_out = records->output + records->end;
		zlib->avail_out = sizeof(records->output) - records->end;
		records->status = inflate(zlib, Z_NO_FLUSH);
		records->end = sizeof(records->output) - zlib->avail_out;
	}
	if (records->end - records->start < size)
		return NULL;
	records->start += size;
	return records->output + records->start - size;
}

static struct error *ending(struct records *records, bool between_records)
{
	if (ferror(records->stream))
		return unreadable(records->name);
	if (records->status == Z_BUF_ERROR)
		return saved_damaged(records->name, "truncated");
	if (records->status != Z_STREAM_END || !between_records)
		return saved_damaged(records->name, "damaged: it does not inflate");
	if (records->zlib.avail_in || fgetc(records->stream) != EOF)
		return saved_damaged(records->name, "damaged: something follows its end");
	return NULL;
}

static void *allocate(void *context, size_t size)
{
	struct records *records = context;

	size = roundup(size, sizeof(uint64_t));
	if (size > sizeof(records->unpacked) - records->unpacked_bytes)
		return NULL;
	records->unpacked_bytes += size;
	return records->unpacked + records->unpacked_bytes - size;
}

static void keep(void *context, void *memory)
{
}

struct error *records_next(struct records *records, const Saved__Record **record)
{
	uint32_t length;
	const uint8_t *bytes = take(records, sizeof(length));

	*record = NULL;
	if (!bytes)
		return ending(records, records->start == records->end);
	memcpy(&length, bytes, sizeof(length));
	length = le32toh(length);
	if (length > MAX_SAVED_RECORD_BYTES)
		return saved_damaged(records->name, "damaged: a record is too long");
	records->inflated += MAX(length, LEAST_RECORD_BYTES);
	if (records->inflated > records->limit)
		return saved_too_large(records->name, records->limit);
	bytes = take(records, length);
	if (!bytes)
		return ending(records, false);
	records->unpacked_bytes = 0;
	*record = saved__record__unpack(&(ProtobufCAllocator){ allocate, keep, records }, length,
					bytes);
	return *record ? NULL : saved_damaged(records->name, "damaged: a record cannot be read");
}
