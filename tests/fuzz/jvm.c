/* A JVM's memory: the input stands for all of it, from address 0, under a small made-up layout. */
#include "fuzz.h"

#include "user/runtimes/hotspot/methods.h"
#include "user/runtimes/sites.h"

#include "bpf/runtimes/hotspot/facts.h"

static struct jvm layout_for(struct target_memory *memory)
{
	const struct jvm_field word = { 0, 8 }, next = { 8, 2 }, small = { 1, 1 }, other = { 2, 1 };

	return (struct jvm){
		.memory = memory,
		.walk = { .heaps = { { 0, 4096, 0, 4 } },
			  .block_used = small,
			  .header_size = other,
			  .compile_id = small,
			  .block_bytes = 8,
			  .const_method = word,
			  .name_index = small,
			  .constants = next,
			  .pool_holder = small,
			  .class_name = other,
			  .symbol_length = next,
			  .symbol_body = small,
			  .const_method_bytes = 10 },
		.method = word,
		.blob_name = word,
		.pc_descs = { .offset = small },
		.pc_descs_end = { .offset = next },
		.scopes = { .base = next, .offset = other },
		.metadata = { .offset = other },
		.pc_offset = small,
		.scope_offset = other,
		.pc_desc_bytes = 4,
		.pool_length = next,
		.code_size = other,
		.flags = small,
		.source_index = other,
	};
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct target_memory *memory = target_memory_create(memory_of_file(as_file(data, size)));
	struct jvm jvm = layout_for(memory);
	const struct runtimes runtimes = {
		.instances[RUNTIME_hotspot] = { .description = &jvm.walk.runtime, .memory = memory }
	};
	struct runtime_sites sites;

	runtime_sites_init(&sites, (struct budget){ .limit = 4 * KIB });
	for (uint64_t address = 0; address < 32; address += 4) {
		bool is_method = address % 8 == 0;
		uint64_t kind = is_method ? IS_INTERPRETED : 0;
		struct java_facts facts = { 0 };

		/* Only a frame whose second word matches the memory keeps its names. */
		read_java_facts(memory, &jvm.walk, address, is_method, &facts);

		const __u64 frame[2] = { runtime_word(RUNTIME_hotspot, kind | address),
					 is_method ? facts.id << BYTECODE_BITS | address
						   : facts.id };

		runtime_sites_make_room(&sites);

		const struct runtime_site *site = runtime_sites_find(&sites, &runtimes, 1, frame);

		for (size_t i = 0; i < site->count; i++)
			require(!strchr(runtime_frame_of(site->frames[i])->place->sources->function
						?: "",
					'\n'));
	}
	packed_line(&(struct cursor){ data, size, false }, size % 2, 5);
	runtime_sites_deinit(&sites);
	target_memory_destroy(memory);
	return 0;
}
