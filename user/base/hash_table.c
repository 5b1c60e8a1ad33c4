#include "user/base/hash_table.h"

#include <string.h>

#define MIN_SLOTS 16

static uint32_t capacity_of(const struct hash_table *table)
{
	return table->slot_count / 4 * 3;
}

static void *value_at(const struct hash_table *table, uint32_t number)
{
	return (char *)table->values + number * table->value_size;
}

/* The slot of KEY, or the empty one where it would go. */
static inline uint32_t *slot_for(const struct hash_table *table, uint64_t key)
{
	uint32_t mask = table->slot_count - 1, slot = hash_word(key) & mask;

	while (table->slots[slot] && table->keys[table->slots[slot] - 1] != key)
		slot = (slot + 1) & mask;
	return &table->slots[slot];
}

/* The old slots are freed first, so that the table never holds two sets of them. */
static void resize(struct hash_table *table, uint32_t slot_count)
{
	free(table->slots);
	table->slot_count = slot_count;
	table->keys = xrealloc(table->keys, capacity_of(table) * sizeof(*table->keys));
	table->values = xrealloc(table->values, capacity_of(table) * table->value_size);
	table->slots = NEW_ARRAY(uint32_t, slot_count);
	for (uint32_t i = 0; i < table->count; i++)
		*slot_for(table, table->keys[i]) = i + 1;
}

/* Kept out of line, as most calls find a key that is there already. */
__attribute__((noinline)) static uint32_t insert(struct hash_table *table, uint64_t key)
{
	if (table->count == capacity_of(table))
		resize(table, MAX(2 * table->slot_count, MIN_SLOTS));
	if (table->budget)
		budget_charge(table->budget, HASH_ENTRY_BYTES(table->value_size));
	*slot_for(table, key) = table->count + 1;
	table->keys[table->count] = key;
	memset(value_at(table, table->count), 0, table->value_size);
	return table->count++;
}

uint32_t hash_table_find(const struct hash_table *table, uint64_t key)
{
	return table->count ? *slot_for(table, key) - 1 : NOT_IN_TABLE;
}

uint32_t hash_table_add(struct hash_table *table, uint64_t key)
{
	uint32_t number = hash_table_find(table, key);

	return number == NOT_IN_TABLE ? insert(table, key) : number;
}

void *hash_table_add_value(struct hash_table *table, uint64_t key, size_t value_size)
{
	table->value_size = value_size;
	return value_at(table, hash_table_add(table, key));
}

void *hash_table_find_value(const struct hash_table *table, uint64_t key)
{
	uint32_t number = hash_table_find(table, key);

	return number == NOT_IN_TABLE ? NULL : value_at(table, number);
}

/* Moves later slots back into the gap, so that no search ends at it too early. */
static void empty_slot(struct hash_table *table, uint32_t gap)
{
	const uint32_t mask = table->slot_count - 1;

	for (uint32_t slot = (gap + 1) & mask; table->slots[slot]; slot = (slot + 1) & mask) {
		uint32_t home = hash_word(table->keys[table->slots[slot] - 1]);

		if (((slot - home) & mask) >= ((slot - gap) & mask)) {
			table->slots[gap] = table->slots[slot];
			gap = slot;
		}
	}
	table->slots[gap] = 0;
}

void hash_table_remove(struct hash_table *table, uint64_t key)
{
	const uint32_t *slot = slot_for(table, key);
	const uint32_t number = *slot - 1, last = --table->count;

	empty_slot(table, slot - table->slots);
	if (number != last) {
		*slot_for(table, table->keys[last]) = number + 1;
		table->keys[number] = table->keys[last];
		memcpy(value_at(table, number), value_at(table, last), table->value_size);
	}
	if (table->budget)
		budget_refund(table->budget, HASH_ENTRY_BYTES(table->value_size));
	if (table->count < capacity_of(table) / 3 && table->slot_count > MIN_SLOTS)
		resize(table, table->slot_count / 2);
}

void hash_table_clear(struct hash_table *table)
{
	if (table->budget)
		budget_refund(table->budget, table->count * HASH_ENTRY_BYTES(table->value_size));
	free(table->keys);
	free(table->values);
	free(table->slots);
	*table = (struct hash_table){ .budget = table->budget };
}
