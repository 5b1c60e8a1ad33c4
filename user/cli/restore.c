#include "user/cli/restore.h"

#include "user/cli/messages.h"

int restore_run(const struct options *options)
{
	return message_fail(error_new("Use --sample.", "there is no gate"));
}
