#include "user/binary/module.h"

#include "user/base/hash.h"
#include "user/base/text.h"
#include "user/profile/trace.h"

#include <string.h>

struct modules {
	const struct allocator_choice *choice;
	size_t count, limit; /* of indexes; one that has been freed is NULL */
	atomic_bool overflowed;
	struct module *all[];
};

struct modules *modules_create(size_t limit, const struct allocator_choice *choice)
{
	struct modules *modules = xcalloc(1, sizeof(*modules) + limit * sizeof(struct module *));

	modules->choice = choice;
	modules->limit = MIN(limit, MAX_MODULES - SPARE_MODULE_INDEXES);
	return modules;
}

static void destroy_module(struct module *module)
{
	close_scoped(&module->fd);
	close_scoped(&module->root_fd);
	if (module->allocator)
		module->deinit_allocator(module->allocator);
	free(module->allocator);
	free(module->known);
	free((char *)module->name.path);
	free((char *)module->name.build_id);
	free(module->raw_path);
	free(module);
}

void modules_destroy(struct modules *modules)
{
	for (size_t i = 0; modules && i < modules->count; i++)
		if (modules->all[i])
			destroy_module(modules->all[i]);
	free(modules);
}

void modules_keep(struct modules *modules, const bool *needed)
{
	for (size_t i = 0; i < modules->count; i++) {
		if (!modules->all[i] || needed[i])
			continue;
		destroy_module(modules->all[i]);
		modules->all[i] = NULL;
	}
}

static bool same_contents(const struct stat *left, const struct stat *right)
{
	return left->st_dev == right->st_dev && left->st_ino == right->st_ino &&
	       left->st_size == right->st_size && left->st_mtim.tv_sec == right->st_mtim.tv_sec &&
	       left->st_mtim.tv_nsec == right->st_mtim.tv_nsec;
}

static void read_headers(struct module *module)
{
	SCOPED_ELF Elf *elf = elf_file_open(module->fd);
	GElf_Phdr segment;

	module->name.build_id = elf_file_build_id(elf);
	for (int i = 0, count = 0; count < MAX_CODE_SEGMENTS && gelf_getphdr(elf, i, &segment);
	     i++) {
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
			continue;
		module->segments[count].file_offset = segment.p_offset;
		module->segments[count].size = segment.p_filesz;
		module->segments[count++].address = segment.p_vaddr;
	}
}

static struct module *add(struct modules *modules, int fd, int root_fd, const char *path)
{
	SCOPED_FD int file = fd, root = root_fd;
	size_t index = 0;

	while (index < modules->count && modules->all[index])
		index++;
	if (index == modules->limit) {
		modules->overflowed = true;
		return NULL;
	}

	struct module *module = NEW(struct module);

	*module = (struct module){
		.name.path = text_printable(path),
		.raw_path = xstrdup(path),
		.index = index,
		.fd = take_fd(&file),
		.root_fd = take_fd(&root),
		.choice = modules->choice,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	read_headers(module);
	module->identity = hash_add_text(hash_add_text(0, path), module->name.build_id ?: "");
	modules->count = MAX(modules->count, index + 1);
	return modules->all[index] = module;
}

struct module *modules_add(struct modules *modules, int fd, int root_fd, const char *path)
{
	SCOPED_FD int file = fd, root = root_fd;
	struct stat status = { 0 };

	if (file >= 0) {
		SCOPED_ELF Elf *elf = elf_file_open(file);

		if (!elf)
			return NULL;
		fstat(file, &status);
	}
	for (size_t i = 0; i < modules->count; i++)
		if (modules->all[i] && same_contents(&modules->all[i]->status, &status) &&
		    (file >= 0 || !strcmp(modules->all[i]->raw_path, path)))
			return modules->all[i];

	struct module *module = add(modules, take_fd(&file), take_fd(&root), path);

	if (module)
		module->status = status;
	return module;
}

struct module *modules_add_generated(struct modules *modules, int root_fd, const char *path,
				     uid_t owner)
{
	struct module *module = add(modules, -1, root_fd, path);

	if (module) {
		module->name.generated = true;
		module->status.st_uid = owner;
	}
	return module;
}

bool modules_overflowed(const struct modules *modules)
{
	return modules->overflowed;
}

struct module *modules_at(const struct modules *modules, uint32_t index)
{
	return modules->all[index];
}

uint64_t module_address(const struct module *module, uint64_t file_offset)
{
	for (size_t i = 0; i < MAX_CODE_SEGMENTS; i++) {
		uint64_t into = file_offset - module->segments[i].file_offset;

		if (into < module->segments[i].size)
			return module->segments[i].address + into;
	}
	return file_offset;
}

static void note_known_symbol(struct known_symbols *known, const struct symbol *symbol)
{
	static const char *const roots[] = {
		"libc_start_main_stage2", "__dls3",
		"runtime.goexit.abi0",	  "runtime.mstart.abi0",
		"runtime.rt0_go.abi0",	  "runtime.mcall",
	};
	static const char *const mappers[MAPPER_COUNT] = {
		[MAPPER_THREADS] = "pthread_create",
		[MAPPER_DLOPEN] = "dlopen",
		[MAPPER_OBJECT] = "_dl_map_object", /* before glibc 2.34, dlopen leaves no frame */
		[MAPPER_START_UP] = "__dls3",
	};
	struct span span = symbol_span(symbol);

	if (!strcmp(symbol->name, "main") && symbol->type == STT_FUNC)
		known->main = span;
	if (!strcmp(symbol->name, "start_thread") && symbol->type == STT_FUNC)
		known->start_thread = span;
	known->is_program |= !strcmp(symbol->name, "_start");
	known->is_dynamic_linker |= !strcmp(symbol->name, "_rtld_global");
	known->uses_ptrace |= !strcmp(symbol->name, "__lsan_do_leak_check");
	for (size_t i = 0; i < RUNTIME_COUNT; i++) {
		known->has_runtime[i] |= !strcmp(symbol->name, runtime_kinds[i].symbol);
		if (runtime_kinds[i].interpreter &&
		    !strcmp(symbol->name, runtime_kinds[i].interpreter))
			known->interpreter = span;
	}
	for (size_t i = 0; i < ARRAY_SIZE(roots) && symbol->type == STT_FUNC; i++)
		if (known->root_count < MAX_ROOT_FUNCTIONS && !strcmp(symbol->name, roots[i]))
			known->roots[known->root_count++] = span;
	for (size_t i = 0; i < MAPPER_COUNT && symbol->type == STT_FUNC; i++)
		if (!strcmp(symbol->name, mappers[i]))
			known->mappers[i] = span;
}

bool known_symbols_hold_root(const struct known_symbols *known, uint64_t address)
{
	for (size_t i = 0; i < known->root_count; i++)
		if (span_holds(known->roots[i], address))
			return true;
	return known->mappers[MAPPER_THREADS].end && span_holds(known->start_thread, address);
}

const struct known_symbols *module_known_symbols(struct module *module)
{
	/* Each new stack asks once for each frame, so the usual answer takes no lock. */
	if (module->known)
		return module->known;
	pthread_mutex_lock(&module->lock);
	if (!module->known) {
		SCOPED_ELF Elf *elf = elf_file_open(module->fd);
		struct known_symbols *known = NEW(struct known_symbols);

		for_each_symbol(each, elf)
			note_known_symbol(known, &each.symbol);
		module->known = known;
	}
	pthread_mutex_unlock(&module->lock);
	return module->known;
}

bool module_has_changed(const struct module *module)
{
	struct stat status;

	return !fstat(module->fd, &status) && !same_contents(&module->status, &status);
}
