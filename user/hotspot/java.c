#include "user/hotspot/java.h"

#include "user/base/clock.h"

#include <fcntl.h>

void java_deinit(struct java *java)
{
	if (java->jvm)
		close(java->jvm->memory);
	free(java->jvm);
	java->jvm = NULL;
}

const struct module *java_library(struct java *java)
{
	while (!java->library && java->modules_searched < java->code->seen_count) {
		struct module *module = java->code->seen[java->modules_searched++].module;

		if (module_landmarks(module)->is_hotspot)
			java->library = module;
	}
	return java->library;
}

static void share(const struct java *java)
{
	struct hotspot unfinished = java->jvm->walk;

	if (!java->shared)
		return;
	unfinished.code_end = 0;
	*java->shared = unfinished;
	atomic_thread_fence(memory_order_release);
	java->shared->code_end = code_map_is_current(java->code) ? java->jvm->walk.code_end : 0;
}

static enum jvm_state read_jvm(struct java *java)
{
	SCOPED_FD int directory = process_open_directory(java->code->process);
	SCOPED_FD int memory = openat(directory, "mem", O_RDONLY | O_CLOEXEC);
	SCOPED_ELF Elf *library = elf_file_open(java->library->fd);
	struct jvm jvm = { .memory = memory };
	const char *missing;
	uint64_t bias;

	if (memory < 0 || !code_map_bias(java->code, java->library, &bias))
		return JVM_STARTING;

	struct tables *tables = tables_read(memory, library, bias);
	enum jvm_state state = jvm_describe(&jvm, tables, &missing);

	tables_destroy(tables);
	/* The tables of a JVM that has just gone read as empty. */
	if (!code_map_is_current(java->code) || !process_live_thread(java->code->process))
		return JVM_STARTING;
	java->problem = missing;
	if (state == JVM_READY) {
		jvm.memory = take_fd(&memory);
		java->jvm = xmemdup(&jvm, sizeof(jvm), sizeof(jvm));
		share(java);
	}
	return state;
}

enum jvm_state java_prepare(struct java *java)
{
	uint64_t began = now();

	if (java->jvm || java->problem)
		return java->jvm ? JVM_READY : JVM_NOT_UNDERSTOOD;
	if (began < java->next_try)
		return JVM_STARTING;

	enum jvm_state state = read_jvm(java);

	java->next_try = now() + (now() - began);
	return state;
}
