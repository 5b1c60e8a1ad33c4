/* Recognising our breakpoints and jumps in copies of code, and nobody else's. */
#include "tests/unit/unit.h"

#include "user/guard/signatures.h"

#include <sys/mman.h>

#define FILE_BYTES 4096
#define CHANGES 40
#define FILE_ADDRESS 0x7f0000000000
#define COPY_ADDRESS 0x7f0010000000
#define ROUNDS 50

struct scene {
	uint8_t file[FILE_BYTES], changed[FILE_BYTES];
	struct change changes[CHANGES];
	struct signature_set *set;
};

/* Most changes are breakpoints, and some of them are next to each other. */
static void make_scene(struct scene *scene, uint64_t *random)
{
	SCOPED_FD int file = memfd_create("code", 0);
	SCOPED struct signature *signatures = NULL;
	uint64_t offset = 100;

	for (size_t i = 0; i < FILE_BYTES; i++)
		scene->changed[i] = scene->file[i] = 1 + random_below(random, 0xc0);
	for (struct change *change = scene->changes; change < scene->changes + CHANGES; change++) {
		*change = random_below(random, 4)
				  ? (struct change){ offset, 1, .bytes = { 0xcc } }
				  : (struct change){ offset, 5,
						     .bytes = { 0xe9, 0xd1, 0xd2, 0xd3, 0xd4 } };
		memcpy(scene->changed + offset, change->bytes, change->length);
		offset += change->length + (random_below(random, 4) ? random_below(random, 80) : 0);
	}
	assert_int_equal(write(file, scene->file, FILE_BYTES), FILE_BYTES);
	assert_int_equal(signatures_make(file, scene->changes, CHANGES, &signatures), CHANGES);
	scene->set = signature_set_create(signatures, CHANGES);
}

static void undo(void *bytes, const struct signature *signature, size_t position)
{
	memcpy((uint8_t *)bytes + position, signature->original + CONTEXT_BYTES, signature->length);
}

static void repair(const struct scene *scene, uint8_t *bytes, size_t size)
{
	SCOPED uint8_t *read = xmemdup(bytes, size, size);

	signatures_search(scene->set,
			  &(struct excerpt){ read, size, COPY_ADDRESS, FILE_ADDRESS, false }, 0,
			  size, undo, bytes);
}

static void a_copy_becomes_as_the_file_is(void **state)
{
	struct scene scene;

	for (uint64_t round = 0, random = 1; round < ROUNDS; round++) {
		make_scene(&scene, &random);

		size_t start = scene.changes[random_below(&random, CHANGES / 2)].file_offset;

		repair(&scene, scene.changed + start, FILE_BYTES - start);
		assert_memory_equal(scene.changed + start, scene.file + start, FILE_BYTES - start);
		free(scene.set);
	}
}

/* They are in the same code, in padding, and in noise that has scraps of the code in it. */
static void other_breakpoints_stay(void **state)
{
	struct scene scene;
	uint8_t code[FILE_BYTES], before[FILE_BYTES];

	for (uint64_t round = 0, random = 2; round < ROUNDS; round++) {
		make_scene(&scene, &random);
		for (size_t i = 0; i < FILE_BYTES; i++)
			code[i] = round % 2 ? scene.file[i] : random_next(&random);
		for (size_t i = 0; i < FILE_BYTES; i++)
			if (scene.changed[i] == scene.file[i] && !random_below(&random, 50))
				code[i] = 0xcc;
		for (size_t i = 0; i < CHANGES && round % 2 == 0; i++)
			memcpy(code + 100 * i, scene.changed + scene.changes[i].file_offset - 6,
			       12);
		memset(code + FILE_BYTES - 90, 0xcc, 90);
		memcpy(before, code, FILE_BYTES);
		repair(&scene, code, FILE_BYTES);
		assert_memory_equal(code, before, FILE_BYTES);
		free(scene.set);
	}
}

static void a_short_copy_is_known_by_its_jump_back(void **state)
{
	struct scene scene;

	for (uint64_t round = 0, random = 3; round < ROUNDS; round++) {
		make_scene(&scene, &random);

		size_t start = scene.changes->file_offset - 4, length = 4 + scene.changes->length;
		bool is_astray = round % 2;
		int32_t distance =
			(int32_t)(FILE_ADDRESS + start + 1000 * is_astray - COPY_ADDRESS - 5);
		uint8_t trampoline[32] = { 0 };

		memcpy(trampoline, scene.changed + start, length);
		trampoline[length] = 0xe9;
		memcpy(trampoline + length + 1, &distance, sizeof(distance));
		repair(&scene, trampoline, sizeof(trampoline));
		assert_memory_equal(trampoline, (is_astray ? scene.changed : scene.file) + start,
				    length);
		free(scene.set);
	}
}

static void eight_saved_bytes_are_known_in_data_and_seven_are_not(void **state)
{
	struct scene scene;

	for (uint64_t round = 0, random = 4; round < ROUNDS; round++) {
		make_scene(&scene, &random);

		size_t length = 7 + round % 2, start = scene.changes->file_offset + 1 - length;
		uint8_t data[64] = { 0 }, repaired[sizeof(data)];
		const struct excerpt excerpt = { data, sizeof(data), .has_saved_bytes = true };

		memcpy(data + 20, scene.changed + start, length);
		memcpy(repaired, data, sizeof(data));
		signatures_search(scene.set, &excerpt, 0, sizeof(data), undo, repaired);
		assert_memory_equal(
			repaired + 20,
			(length == 8 && scene.changes->length == 1 ? scene.file : scene.changed) +
				start,
			length);
		free(scene.set);
	}
}

RUN_TESTS(TEST(eight_saved_bytes_are_known_in_data_and_seven_are_not),
	  TEST(a_copy_becomes_as_the_file_is), TEST(other_breakpoints_stay),
	  TEST(a_short_copy_is_known_by_its_jump_back))
