#include "user/runtimes/runtimes.h"

#include "user/base/clock.h"
#include "user/base/text.h"

#include <stdatomic.h>
#include <string.h>

static void forget(struct runtime_instance *instance)
{
	target_memory_destroy(instance->memory);
	free(instance->description);
	instance->memory = NULL;
	instance->description = NULL;
}

void runtimes_deinit(struct runtimes *runtimes)
{
	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
		forget(&runtimes->instances[id]);
}

const struct module *runtimes_library(struct runtimes *runtimes, enum runtime_id id)
{
	while (runtimes->modules_searched < runtimes->code->seen_count) {
		struct module *module = runtimes->code->seen[runtimes->modules_searched++].module;

		for (enum runtime_id each = 0; each < RUNTIME_COUNT; each++)
			if (!runtimes->instances[each].library &&
			    module_known_symbols(module)->has_runtime[each])
				runtimes->instances[each].library = module;
	}
	return runtimes->instances[id].library;
}

/* BPF reads meanwhile, and takes the rest as valid once it sees the layout. */
static void publish(const struct runtimes *runtimes, enum runtime_id id)
{
	const struct runtime_layout *layout = runtimes->instances[id].description;
	volatile struct runtime_layout *shared = &runtimes->published[id].layout;
	size_t size = MIN(runtime_table[id]->description_size, sizeof(union published_layout));

	memcpy(runtimes->published[id].bytes + sizeof(*layout), layout + 1, size - sizeof(*layout));
	atomic_thread_fence(memory_order_release);
	if (code_map_is_current(runtimes->code)) {
		shared->epoch_at = layout->epoch_at;
		shared->code_start = layout->code_start;
		atomic_thread_fence(memory_order_release);
		shared->code_end = layout->code_end;
	}
}

static bool describe(struct runtimes *runtimes, enum runtime_id id)
{
	struct runtime_instance *instance = &runtimes->instances[id];
	SCOPED_ELF Elf *library = elf_file_open(instance->library->fd);
	struct code_map *code = runtimes->code;
	const char *missing = NULL;
	uint64_t bias;
	struct memory *memory =
		code_map_bias(code, instance->library, &bias) ? memory_open(code->process) : NULL;

	if (!memory)
		return false;
	instance->memory = target_memory_create(memory);
	instance->description = xcalloc(1, runtime_table[id]->description_size);

	bool is_ready = runtime_table[id]->describe(instance->description, instance->memory,
						    library, bias, &missing);

	/* The memory of an image that has just gone reads as empty, which proves nothing. */
	if (!code_map_is_current(code) || !process_live_thread(code->process))
		return false;
	runtimes->missing[id] = missing;
	return is_ready;
}

bool runtimes_prepare(struct runtimes *runtimes, enum runtime_id id)
{
	struct runtime_instance *instance = &runtimes->instances[id];

	if (instance->description || runtimes->missing[id] || !runtimes_library(runtimes, id) ||
	    now() < instance->next_try)
		return instance->description;

	uint64_t began = now();

	if (!describe(runtimes, id))
		forget(instance);
	else if (runtimes->published)
		publish(runtimes, id);
	/* So that waiting for a runtime to start takes at most half of the time. */
	instance->next_try = now() + (now() - began);
	return instance->description;
}

/* Going by the name spares reading the symbols of every process that has no runtime. */
void runtimes_prepare_early(struct runtimes *runtimes)
{
	for (size_t i = 0; i < runtimes->code->seen_count; i++)
		for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++)
			if (starts_with(path_name(runtimes->code->seen[i].module->name.path),
					runtime_kinds[id].library))
				runtimes_prepare(runtimes, id);
}

uint32_t runtimes_epoch(const struct runtimes *runtimes)
{
	uint32_t sum = 0;

	for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
		const struct runtime_instance *instance = &runtimes->instances[id];

		if (!instance->description)
			continue;
		target_memory_refresh(instance->memory);
		sum += target_read_number(instance->memory, instance->description->epoch_at,
					  sizeof(sum));
	}
	return sum;
}
