/* A pattern, a zero, and a name. */
#include "fuzz.h"

#include "user/base/pattern.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED char *text = as_text(data, size);
	struct pattern *pattern = NULL;
	struct error *error = pattern_create(text, &pattern);

	if (!error) {
		require(pattern_matches(pattern, text, false));
		pattern_matches(pattern, text + MIN(strlen(text) + 1, size), false);
	}
	error_destroy(error);
	pattern_destroy(pattern);
	return 0;
}
