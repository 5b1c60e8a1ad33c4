/* Where the function of --per is. Each module is searched once. */
#include "user/base/text.h"
#include "user/binary/elf_file.h"
#include "user/control/internal.h"
#include "user/probes/named_function.h"

/* A fetch could hold up a command for minutes. */
static struct debug_sources nearby_sources(const struct tracer *tracer)
{
	struct debug_sources nearby = tracer->options.debug_sources;

	nearby.debuginfod = NULL;
	return nearby;
}

const struct sites *units_sites(struct tracer *tracer, const struct module *module)
{
	static const struct sites none;

	if (!tracer->options.unit_function)
		return &none;
	for (size_t i = 0; i < tracer->searched_count; i++)
		if (tracer->searched[i].module == module)
			return &tracer->searched[i].sites;

	struct searched_module *searched = APPEND(tracer->searched, tracer->searched_count);
	const struct debug_sources nearby = nearby_sources(tracer);

	*searched = (struct searched_module){ .module = module };
	named_function_sites(module, &nearby, tracer->options.unit_function, &searched->sites);
	if (searched->sites.count)
		tracer->has_found_unit = true;
	return &searched->sites;
}

static bool is_stripped(const struct tracer *tracer, const struct module *module)
{
	const struct debug_sources nearby = nearby_sources(tracer);
	SCOPED_ELF Elf *elf = elf_file_open(module->fd);
	struct debug_files files = debug_files_open(module, &nearby);
	bool has_symbols = files.debug >= 0 || (elf && elf_file_section(elf, ".symtab"));

	debug_files_close(&files);
	return !has_symbols;
}

void units_warn_if_absent(struct tracer *tracer, const struct attached *attached)
{
	if (!tracer->options.unit_function || attached->counts_units || !attached->mapped_count)
		return;

	const struct module *program = attached->mapped->module;
	const char *path = program->name.path;
	struct error *warning =
		error_new("",
			  "--per: there is no function '%s' in pid %d's program or libraries, so "
			  "nothing is counted unless it loads one",
			  tracer->options.unit_function, attached->target->process.pid);

	if (is_stripped(tracer, program))
		error_remedy(warning,
			     "%s is stripped: install its debug symbols, or give --debug-dir.",
			     path);
	else
		error_remedy(warning,
			     "Look for the name in `nm -C %s`. An inlined, Java or script function "
			     "has none.",
			     path);
	tracer->options.warn(warning);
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
