/* Names from a target, on their way to a report. */
#include "fuzz.h"

#include "user/base/text.h"
#include "user/report/shorten.h"

#include <jansson.h>

static bool is_utf8(const char *text)
{
	json_t *string = json_string(text);
	bool valid = string;

	json_decref(string);
	return valid;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED char *name = as_text(data, size);
	SCOPED char *printable = text_printable(name);
	SCOPED char *again = text_printable(printable);
	SCOPED char *shortened = shorten_function(printable);

	require(is_utf8(printable) && is_utf8(shortened));
	require(!strpbrk(printable, "\033\n\r\t\177") && !strcmp(printable, again));
	require(!printable[text_fit(printable, text_width(printable)).bytes]);
	return 0;
}
