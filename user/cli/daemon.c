#include "user/base/messages.h"
#include "user/capture/kernel.h"
#include "user/cli/commands.h"
#include "user/cli/setup.h"
#include "user/daemon/service.h"

int daemon_run(const struct options *options)
{
	struct config *config = NULL;
	struct tracer_options tracing = { 0 };
	struct error *error = config_load(options->words, &config) ?: kernel_check_privileges();

	error = error ?: prepare_to_trace(&config->options, &tracing);
	error = error ?: service_run(config, tracing);
	debuginfod_close(tracing.debug_sources.debuginfod);
	config_destroy(config);
	return message_fail(error);
}
