/* All that reads a target's ELF file, in allocbpf itself or in its helper. */
#include "fuzz.h"

#include "user/allocators/detect.h"
#include "user/binary/debug_files.h"
#include "user/binary/epilogue.h"
#include "user/binary/frame_rules.h"
#include "user/binary/lines.h"
#include "user/binary/lookup.h"
#include "user/binary/prologue.h"
#include "user/binary/unlisted_functions.h"

/* A file can make libdw ask for any amount. */
const char *__asan_default_options(void)
{
	return "allocator_may_return_null=1:max_allocation_size_mb=256";
}

static void ignore(void *context, size_t index, const struct source *sources, size_t count)
{
	require(count >= 1 && count <= MAX_INLINE_DEPTH);
}

static void read_code(struct cfi *cfi, uint64_t address, bool interrupted)
{
	struct code_bytes code = code_bytes_of_segment(cfi->elf, address);
	union rule rule;

	require(frame_rule(cfi, address, interrupted).kind <= RULE_UNFOLLOWED);
	frame_is_planted(cfi, address, address / 2);
	frame_rule_from_prologue(cfi, address);
	prologue_find_call(&code, address, address);
	if (epilogue_find(&code, address, false, &rule) == EPILOGUE_FOUND)
		require(rule.cfa_offset > 0);
}

/* The input is its own .dwo and .dwp file too. */
static int open_split(void *module, const char *path, uint32_t attempt)
{
	return attempt ? -1 : dup(((const struct module *)module)->fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct allocator_choice choice = { 0 };
	struct modules *modules = modules_create(1, &choice);
	struct module *module = modules_add(modules, as_file(data, size), -1, "/nowhere/input");

	if (!module) {
		modules_destroy(modules);
		return 0;
	}

	const struct allocator_probes *allocator = module_allocator(module);
	struct debug_files files = debug_files_open(module, &(struct debug_sources){ 0 });
	struct cfi *cfi = cfi_open(module->fd);
	uint64_t addresses[64], twins[ARRAY_SIZE(addresses)];

	for (size_t i = 0; i < allocator->tuned.count; i++)
		require(allocator->tuned.all[i].file_offset < size);
	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		addresses[i] = 0x400 + 11 * i;
		twins[i] = i % 2 ? lookup_key("twin") : 0;
		cfi_stated_rule(cfi, addresses[i]);
	}

	read_code(cfi, addresses[size % ARRAY_SIZE(addresses)], size % 3 == 0);
	read_code(cfi, addresses[size / 8 % ARRAY_SIZE(addresses)], false);

	struct lookup lookup = {
		.module_fd = module->fd,
		.debug_fd = -1,
		.shared_fd = -1,
		.addresses = addresses,
		.callee_keys = twins,
		.count = ARRAY_SIZE(addresses),
		.answer = ignore,
		.context = module,
		.open_split = open_split,
	};

	lookup_functions(&lookup);
	lookup_unlisted_functions(&lookup);
	lookup_callees(&lookup);
	lookup_lines(&lookup);
	cfi_close(cfi);
	debug_files_close(&files);
	modules_destroy(modules);
	return 0;
}
