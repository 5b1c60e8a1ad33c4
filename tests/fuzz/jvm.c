/* A JVM's memory: the input stands for all of it, from address 0, under a small made-up layout. */
#include "fuzz.h"

#include "user/unwind/java_sites.h"
#include "user/unwind/saved_stack.h"

static struct jvm layout_for(struct jvm_memory *memory)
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
	struct jvm_memory *memory = jvm_memory_create(memory_of_file(as_file(data, size)));
	struct jvm jvm = layout_for(memory);
	struct java_sites *sites = java_sites_create((struct budget){ .limit = 4 * KIB });

	for (uint64_t address = 0; address < 32; address += 4) {
		bool is_method = address % 8 == 0;
		uint64_t tag = is_method ? FRAME_INTERPRETED : FRAME_COMPILED;
		struct java_facts facts = { 0 };

		/* Only a frame with the right witness keeps its names. */
		read_java_facts(&jvm, address, is_method, &facts);

		const __u64 frame[2] = { tag << FRAME_TAG_SHIFT | address,
					 is_method ? facts.id << BYTECODE_BITS | address
						   : facts.id };

		java_sites_make_room(sites);

		const struct java_site *site = java_sites_find(sites, &jvm, 1, frame);

		for (size_t i = 0; i < site->count; i++)
			require(!strchr(java_frame_of(site->frames[i])->place->sources->function
						?: "",
					'\n'));
	}
	packed_line(&(struct packed){ data, data + size, size % 2, false }, 5);
	java_sites_destroy(sites);
	jvm_memory_destroy(memory);
	return 0;
}
