/* The hash table and the growing array, against plain models, under seeded random changes. */
#include "unit.h"

#include "user/base/hash_table.h"

#include <string.h>

#define SEEDS 12
#define MAX_KEYS 1500

struct value {
	uint64_t first, second;
	char third;
};

typedef HASH_MAP(struct value) value_map;

/* The keys and values in the order that the table promises, searched from end to end. */
struct model {
	uint64_t keys[MAX_KEYS], stamps[MAX_KEYS];
	uint32_t count;
};

static uint32_t model_find(const struct model *model, uint64_t key)
{
	for (uint32_t i = 0; i < model->count; i++)
		if (model->keys[i] == key)
			return i;
	return NOT_IN_TABLE;
}

/* With CROWDS, the keys hash to the last slots of any table, so their run wraps around its end. */
static void draw_keys(uint64_t *keys, size_t count, bool crowds, uint64_t *random)
{
	for (size_t i = 0; i < count; i++) {
		do
			keys[i] = random_next(random);
		while (crowds && (hash_word(keys[i]) & 0xfff) < 0xff0);
	}
	keys[0] = 0;
	keys[1] = UINT64_MAX;
}

static void change(value_map *map, struct model *model, uint64_t key, bool adds, uint64_t stamp)
{
	uint32_t number = model_find(model, key);

	assert_int_equal(hash_table_find(&map->table, key), number);
	assert_ptr_equal(MAP_FIND(map, key), number == NOT_IN_TABLE ? NULL : &map->values[number]);
	if (adds) {
		if (number == NOT_IN_TABLE) {
			number = model->count++;
			model->keys[number] = key;
			model->stamps[number] = 0;
		}
		assert_int_equal(MAP_ADD(map, key)->second, model->stamps[number]);
		assert_int_equal(hash_table_add(&map->table, key), number);
		MAP_PUT(map, key, ((struct value){ .second = stamp }));
		model->stamps[number] = stamp;
	} else if (number != NOT_IN_TABLE) {
		hash_table_remove(&map->table, key);
		model->keys[number] = model->keys[--model->count];
		model->stamps[number] = model->stamps[model->count];
	}
}

static void assert_same(const value_map *map, const struct model *model)
{
	assert_int_equal(map->table.count, model->count);
	for (uint32_t i = 0; i < model->count; i++) {
		assert_int_equal(map->table.keys[i], model->keys[i]);
		assert_int_equal(map->values[i].second, model->stamps[i]);
		assert_int_equal(hash_table_find(&map->table, model->keys[i]), i);
	}
	assert_int_equal(map->table.budget->used,
			 model->count * HASH_ENTRY_BYTES(sizeof(struct value)));
	assert_true(map->table.slot_count <= MAX(4 * model->count, 16));
}

/* The table mostly grows for a while and then mostly shrinks, so it is resized both ways. */
static void a_table_does_what_a_list_would(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		const bool crowds = seed % 2;
		uint64_t random = seed, keys[MAX_KEYS];
		const size_t count = 2 + random_below(&random, crowds ? 200 : MAX_KEYS - 2);
		struct budget budget = { 0 };
		value_map map = { .table.budget = &budget };
		struct model model = { .count = 0 };

		draw_keys(keys, count, crowds, &random);
		for (uint64_t step = 1; step < 15 * count; step++) {
			bool grows = step / (3 * count) % 2 == 0;

			change(&map, &model, keys[random_below(&random, count)],
			       random_below(&random, 20) < (grows ? 17 : 1), step);
			if (step % 64 == 0)
				assert_same(&map, &model);
			if (step == 13 * count) {
				hash_table_clear(&map.table);
				model.count = 0;
			}
		}
		assert_same(&map, &model);
		hash_table_clear(&map.table);
		assert_int_equal(budget.used, 0);
	}
}

static int by_value(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void an_array_keeps_its_elements_as_its_count_moves(void **state)
{
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		uint64_t random = seed, model[MAX_KEYS], *array = NULL;
		size_t count = 0;

		assert_null(SEARCH(&seed, array, count, by_value));
		for (int step = 0; step < MAX_KEYS; step++) {
			if (!random_below(&random, 100))
				count = random_below(&random, count + 1);

			uint64_t even = model[count] = 2 * random_below(&random, 1000);

			*APPEND(array, count) = even;
			assert_int_equal(memcmp(array, model, count * sizeof(*array)), 0);
		}
		size_t kept = 0;

		for (size_t i = 0; i < count; i++)
			if (model[i] % 3)
				model[kept++] = model[i];
		KEEP_IF(array, count, *it % 3);
		assert_int_equal(count, kept);
		assert_int_equal(memcmp(array, model, count * sizeof(*array)), 0);
		SORT(array, count, by_value);
		for (size_t i = 0; i < count; i++) {
			assert_non_null(SEARCH(&model[i], array, count, by_value));
			assert_null(SEARCH(&(uint64_t){ model[i] + 1 }, array, count, by_value));
		}
		free(array);
	}
}

RUN_TESTS(TEST(a_table_does_what_a_list_would),
	  TEST(an_array_keeps_its_elements_as_its_count_moves))
