#include "user/cli/daemon.h"

#include "user/base/messages.h"
#include "user/capture/kernel.h"
#include "user/cli/setup.h"
#include "user/daemon/service.h"

static struct error *serve(const struct config *config)
{
	struct tracer_options tracing = tracer_options_from(&config->options);
	struct debuginfod *debuginfod = NULL;
	struct error *error = config->options.debuginfod ? debuginfod_open(&debuginfod) : NULL;

	tracing.debug_sources.debuginfod = debuginfod;
	set_own_limits();
	error = error ?: service_run(config, tracing);
	debuginfod_close(debuginfod);
	return error;
}

int daemon_run(const struct options *options)
{
	struct config *config = NULL;
	struct error *error = config_load(options->words, &config) ?: kernel_check_privileges() ?: serve(config);

	config_destroy(config);
	return message_fail(error);
}
