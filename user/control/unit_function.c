#include "user/control/unit_function.h"

#include "user/binary/elf_file.h"
#include "user/probes/named_function.h"

const struct sites *unit_function_sites(struct unit_function *function, const struct module *module)
{
	static const struct sites none;

	if (!function->name)
		return &none;
	for (size_t i = 0; i < function->searched_count; i++)
		if (function->searched[i].index == module->index)
			return &function->searched[i].sites;

	struct searched_module *searched = APPEND(function->searched, function->searched_count);

	*searched = (struct searched_module){ .index = module->index };
	named_function_sites(module, &function->sources, function->name, &searched->sites);
	return &searched->sites;
}

static bool is_stripped(const struct unit_function *function, const struct module *module)
{
	SCOPED_ELF Elf *elf = elf_file_open(module->fd);
	struct debug_files files = debug_files_open(module, &function->sources);
	bool has_symbols = files.debug >= 0 || (elf && elf_file_section(elf, ".symtab"));

	debug_files_close(&files);
	return !has_symbols;
}

struct error *unit_function_absence(const struct unit_function *function,
				    const struct module *program, pid_t pid)
{
	const char *path = program->name.path;
	struct error *warning =
		error_new("",
			  "--per: there is no function '%s' in pid %d's program or libraries, so "
			  "nothing is counted unless it loads one",
			  function->name, pid);
	SCOPED char *languages = xstrdup("");

	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
		languages = reconcat(languages, languages, ", ", runtime_kinds[id].language, NULL);
	if (is_stripped(function, program))
		error_remedy(warning,
			     "%s is stripped: install its debug symbols, or give --debug-dir.",
			     path);
	else
		error_remedy(warning,
			     "Look for the name in `nm -C %s`. An inlined%s or script function has "
			     "none.",
			     path, languages);
	return warning;
}

void unit_function_keep(struct unit_function *function, const bool *needed)
{
	size_t kept = 0;

	for (size_t i = 0; i < function->searched_count; i++) {
		if (needed && needed[function->searched[i].index])
			function->searched[kept++] = function->searched[i];
		else
			free(function->searched[i].sites.all);
	}
	function->searched_count = kept;
}
