#include "user/base/gzip.h"

#include "user/base/memory.h"

#define ZLIB_CONST
#include <zlib.h>

#define LEVEL 3 /* files are written again at every interval */

struct gzip {
	z_stream zlib;
	FILE *target;
};

static void pump(struct gzip *gzip, int flush)
{
	Bytef buffer[16 * KIB];

	do {
		gzip->zlib.next_out = buffer;
		gzip->zlib.avail_out = sizeof(buffer);
		deflate(&gzip->zlib, flush);
		fwrite(buffer, 1, sizeof(buffer) - gzip->zlib.avail_out, gzip->target);
	} while (!gzip->zlib.avail_out);
}

static ssize_t write_bytes(void *context, const char *bytes, size_t size)
{
	struct gzip *gzip = context;

	gzip->zlib.next_in = (const Bytef *)bytes;
	gzip->zlib.avail_in = size;
	pump(gzip, Z_NO_FLUSH);
	return (ssize_t)size;
}

static int finish(void *context)
{
	SCOPED struct gzip *gzip = context;

	pump(gzip, Z_FINISH);
	return deflateEnd(&gzip->zlib);
}

FILE *gzip_open(FILE *target)
{
	struct gzip *gzip = NEW(struct gzip);
	FILE *stream = fopencookie(
		gzip, "w", (cookie_io_functions_t){ .write = write_bytes, .close = finish });

	gzip->target = target;
	if (!stream || deflateInit2(&gzip->zlib, LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, MAX_MEM_LEVEL,
				    Z_DEFAULT_STRATEGY) != Z_OK)
		xmalloc_failed(sizeof(*gzip));
	return stream;
}
