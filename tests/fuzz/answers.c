/* What a symbol worker writes back, which a hostile file may have taken over. */
#include "fuzz.h"

#include "user/symbols/answers.h"

static void check(void *context, size_t index, const struct source *sources, size_t count)
{
	require(index < 3 && count >= 1 && count <= MAX_INLINE_DEPTH);
	for (size_t i = 0; i < count; i++)
		require(!sources[i].function || strlen(sources[i].function) <= MAX_TEXT_BYTES);
}

static int open_split(void *context, const char *path, uint32_t attempt)
{
	require(!path || strlen(path) <= MAX_TEXT_BYTES);
	return -1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED_FILE FILE *stream = fdopen(as_file(data, size), "r");

	answers_read(stream,
		     &(struct lookup){ .count = 3, .answer = check, .open_split = open_split });
	return 0;
}
