#include "user/hotspot/java.h"

#include "user/base/clock.h"
#include "user/base/text.h"

#include <stdatomic.h>

void java_deinit(struct java *java)
{
	if (!java->jvm)
		return;
	jvm_memory_destroy(java->jvm->memory);
	free(java->jvm->remembered);
	free(java->jvm);
	java->jvm = NULL;
}

const struct module *java_library(struct java *java)
{
	while (!java->library && java->modules_searched < java->code->seen_count) {
		struct module *module = java->code->seen[java->modules_searched++].module;

		if (module_known_symbols(module)->is_hotspot)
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
	SCOPED_ELF Elf *library = elf_file_open(java->library->fd);
	const char *missing;
	uint64_t bias;
	struct memory *memory = code_map_bias(java->code, java->library, &bias)
					? memory_open(java->code->process)
					: NULL;

	if (!memory)
		return JVM_STARTING;

	struct jvm jvm = { .memory = jvm_memory_create(memory) };
	struct tables *tables = tables_read(jvm.memory, library, bias);
	enum jvm_state state = jvm_describe(&jvm, tables, &missing);

	tables_destroy(tables);
	/* The tables of a JVM that has just gone read as empty. */
	if (!code_map_is_current(java->code) || !process_live_thread(java->code->process))
		state = JVM_STARTING;
	java->problem = state == JVM_NOT_UNDERSTOOD ? missing : NULL;
	if (state != JVM_READY) {
		jvm_memory_destroy(jvm.memory);
		return state;
	}
	jvm.remembered = NEW_ARRAY(struct remembered_facts, REMEMBERED_FACTS);
	java->jvm = xmemdup(&jvm, sizeof(jvm), sizeof(jvm));
	share(java);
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

/* Going by the name spares reading every other process's symbols here. */
void java_prepare_early(struct java *java)
{
	for (size_t i = 0; i < java->code->seen_count; i++)
		if (starts_with(path_name(java->code->seen[i].module->name.path), "libjvm") &&
		    java_library(java))
			java_prepare(java);
}
