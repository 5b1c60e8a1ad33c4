/* The hash table: a set of 64-bit keys, each of which may have a value.
 *
 * The keys are numbered from 0 in the order in which they were added, and `keys` and `values` are
 * plain arrays in that order. So a table also serves to give numbers to things, and walking it is a
 * loop whose order is the same in every run. Removing a key gives its number to the last one, so a
 * loop that removes must run backwards. Any word may be a key; for a longer key, use its hash.
 *
 * A table of zeros is empty and ready for use. It shrinks again as keys are removed. A pointer to a
 * value is valid until the next key is added or removed. */
#pragma once

#include "user/base/budget.h"
#include "user/base/hash.h"

struct hash_table {
	void *values;
	uint64_t *keys;
	uint32_t count;
	uint32_t slot_count;
	uint32_t *slots; /* open-addressed: each is the number of a key plus one, or 0 */
	size_t value_size;
	/* Charged for each key, even beyond the budget's limit; may be NULL. */
	struct budget *budget;
};

/* The memory that one key takes, with its value and its share of the slots. */
#define HASH_ENTRY_BYTES(value_size) (sizeof(uint64_t) + (value_size) + 4 * sizeof(uint32_t))

#define NOT_IN_TABLE UINT32_MAX

/* Returns the number of KEY, and adds it if it is new. */
uint32_t hash_table_add(struct hash_table *table, uint64_t key);

/* Returns the number of KEY, or NOT_IN_TABLE. */
uint32_t hash_table_find(const struct hash_table *table, uint64_t key);

static inline bool hash_table_has(const struct hash_table *table, uint64_t key)
{
	return hash_table_find(table, key) != NOT_IN_TABLE;
}

/* KEY must be in the table. */
void hash_table_remove(struct hash_table *table, uint64_t key);

/* Frees all of the table's memory, and leaves it empty and ready for use. */
void hash_table_clear(struct hash_table *table);

/* A table whose keys have values of TYPE. Add its keys only with MAP_ADD() or MAP_PUT(). */
#define HASH_MAP(type)                    \
	union {                           \
		struct hash_table table;  \
		__typeof__(type) *values; \
	}

/* The address of the value of KEY, or NULL. */
#define MAP_FIND(map, key) ((__typeof__((map)->values))hash_table_find_value(&(map)->table, key))

/* Like MAP_FIND(), but a key that is new is added, with a value of zeros. */
#define MAP_ADD(map, key)                                                    \
	((__typeof__((map)->values))hash_table_add_value(&(map)->table, key, \
							 sizeof(__typeof__(*(map)->values))))

/* Stores VALUE under KEY, and yields the address of the stored value. */
#define MAP_PUT(map, key, value)                                                           \
	({                                                                                 \
		__typeof__(*(map)->values) given_ = (value), *stored_ = MAP_ADD(map, key); \
		*stored_ = given_;                                                         \
		stored_;                                                                   \
	})

/* The address of the value of KEY. Only if the key is new is VALUE evaluated, and given to it. */
#define MAP_FIND_OR_PUT(map, key, value) (MAP_FIND(map, key) ?: MAP_PUT(map, key, value))

void *hash_table_find_value(const struct hash_table *table, uint64_t key);
void *hash_table_add_value(struct hash_table *table, uint64_t key, size_t value_size);
