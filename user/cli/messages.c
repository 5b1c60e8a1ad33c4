#include "user/cli/messages.h"

#include "user/base/memory.h"
#include "user/base/text.h"

void message_warn(struct error *error)
{
	SCOPED char *cause = text_printable(error->cause), *remedy = text_printable(error->remedy);

	fprintf(stderr, "allocbpf: %s\n          %s\n", cause, remedy);
	error_destroy(error);
}

int message_fail(struct error *error)
{
	if (!error)
		return EXIT_SUCCESS;

	int status = error->wrong_usage ? EXIT_USAGE : EXIT_FAILURE;

	message_warn(error);
	return status;
}
