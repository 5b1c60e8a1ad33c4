/* Where the function of --per is. Each module is searched once. */
#include "user/binary/named_function.h"
#include "user/tracer/internal.h"

const struct sites *units_sites(struct tracer *tracer, const struct module *module)
{
	static const struct sites none;

	if (!tracer->options.unit_function)
		return &none;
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

void units_keep(struct tracer *tracer, const bool *needed)
{
	size_t kept = 0;

	for (size_t i = 0; i < tracer->searched_count; i++) {
		if (needed && needed[tracer->searched[i].module->index])
			tracer->searched[kept++] = tracer->searched[i];
		else
			free(tracer->searched[i].sites.all);
	}
	tracer->searched_count = kept;
}
