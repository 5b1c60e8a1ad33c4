#include "user/report/origin.h"

#include "user/base/text.h"

#include <string.h>

/* Rust names a method "<Type as Trait>::method". One of its own library's may be for a type that is
 * built in, such as "u8" or "[T]", or for one of the program's. */
static bool is_rusts_own_method(const char *name, const char *file)
{
	static const char *const crates[] = { "core/src/", "alloc/src/", "std/src/", NULL };
	static const char *const traits[] = { " as core::", " as alloc::", " as std::", NULL };
	const char *trait = strstr(name, " as "), *library = file ? strstr(file, "library/") : NULL;

	if (*name != '<')
		return false;
	return (library && starts_with_any(library + strlen("library/"), crates)) ||
	       (starts_with_any(trait, traits) && !memchr(name, ':', trait - name));
}

static enum origin native_origin(const struct module_name *module, const char *short_name)
{
	static const char *const runtime_files[] = {
		"libc.so",     "libc-",	      "libstdc++",    "libc++",
		"libgcc_s",    "libpthread",  "ld-",	      "libjemalloc",
		"libtcmalloc", "libmimalloc", "libtbbmalloc", NULL,
	};
	static const char *const runtime_names[] = {
		"std::",       "__gnu_cxx::",  "core::",       "alloc::",      "<alloc::",
		"<core::",     "<std::",       "__rust_",      "__libc_start", "operator new",
		"_start",      "runtime.",     "__rustc::",    "__rdl_",       "__rg_",
		"hashbrown::", "<hashbrown::", "<&dyn core::", NULL,
	};
	static const char *const system_paths[] = { "/usr/lib", "/lib", NULL };

	for (size_t i = 0; module && i < RUNTIME_COUNT; i++)
		if (starts_with_any(path_name(module->path), runtime_kinds[i].own_files))
			return ORIGIN_RUNTIME;
	if (starts_with_any(short_name, runtime_names) ||
	    (module && starts_with_any(path_name(module->path), runtime_files)))
		return ORIGIN_RUNTIME;
	return module && starts_with_any(module->path, system_paths) ? ORIGIN_LIBRARY
								     : ORIGIN_PROGRAM;
}

static enum origin origin_in_runtime(const struct runtime_kind *runtime, const char *name)
{
	if (starts_with_any(name, runtime->own_functions))
		return ORIGIN_RUNTIME;
	return starts_with_any(name, runtime->library_functions) ? ORIGIN_LIBRARY : ORIGIN_PROGRAM;
}

enum origin frame_origin(const struct shown_frame *frame)
{
	if (frame->runtime)
		return origin_in_runtime(frame->runtime, frame->source->function);

	SCOPED char *short_name = frame_label(frame, false);

	if (is_rusts_own_method(short_name, frame->source->file))
		return ORIGIN_RUNTIME;
	return native_origin(frame->module, short_name);
}

bool frame_is_start(const struct shown_frame *frame)
{
	const char *function = frame->source->function ?: "";

	return !strcmp(function, "main") || !strcmp(function, "start_thread");
}
