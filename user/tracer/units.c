/* Counting a target's calls of the function of --per. */
#include "user/binary/named_function.h"
#include "user/tracer/internal.h"

static const struct sites *sites_in(struct tracer *tracer, const struct module *module)
{
	for (size_t i = 0; i < tracer->searched_count; i++)
		if (tracer->searched[i].module == module)
			return &tracer->searched[i].sites;

	struct searched_module *searched = APPEND(tracer->searched, tracer->searched_count);
	/* A fetch could hold up a command for minutes. */
	struct debug_sources nearby = tracer->options.debug_sources;

	nearby.debuginfod = NULL;
	*searched = (struct searched_module){ .module = module };
	named_function_sites(module, &nearby, tracer->options.unit_function, &searched->sites);
	return &searched->sites;
}

struct error *units_probe(struct tracer *tracer, struct attached *attached,
			  struct tried_module *tried)
{
	const struct sites *sites = sites_in(tracer, tried->module);

	attached->counts_units |= sites->count > 0;
	return capture_probe(tracer->capture, attached->anchor, tried->module->fd, sites->all,
			     sites->count, &tried->links);
}

bool units_are_in(struct tracer *tracer, const struct module *module)
{
	return tracer->options.unit_function && sites_in(tracer, module)->count;
}

void units_deinit(struct tracer *tracer)
{
	for (size_t i = 0; i < tracer->searched_count; i++)
		free(tracer->searched[i].sites.all);
	free(tracer->searched);
}
