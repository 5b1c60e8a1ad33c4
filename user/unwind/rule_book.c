#include "user/unwind/rule_book.h"

#include "user/binary/cfi.h"

#include <string.h>

/* libdw keeps what it has parsed, so files are closed again to bound that. */
#define OPEN_FILES 32
#define LOOKUPS_PER_OPENING 8192

struct rule_book {
	struct cache rules;
	struct {
		const struct module *module;
		struct cfi *cfi;
	} files[OPEN_FILES];
	size_t next_file, lookups;
};

struct rule_book *rule_book_create(struct cache rules)
{
	struct rule_book *book = NEW(struct rule_book);

	book->rules = rules;
	return book;
}

static void close_files(struct rule_book *book)
{
	for (size_t i = 0; i < OPEN_FILES; i++)
		cfi_close(book->files[i].cfi);
	memset(book->files, 0, sizeof(book->files));
}

void rule_book_destroy(struct rule_book *book)
{
	if (book)
		close_files(book);
	free(book);
}

static struct cfi *cfi_of(struct rule_book *book, const struct module *module)
{
	size_t i;

	if (++book->lookups % LOOKUPS_PER_OPENING == 0)
		close_files(book);
	for (i = 0; i < OPEN_FILES; i++)
		if (book->files[i].module == module)
			return book->files[i].cfi;
	i = book->next_file++ % OPEN_FILES;
	cfi_close(book->files[i].cfi);
	book->files[i].module = module;
	return book->files[i].cfi = cfi_open(module->fd);
}

union rule rule_book_find(struct rule_book *book, struct code_map *map, uint64_t generation,
			  uint64_t pc)
{
	uint64_t key = rule_key(generation, pc);
	union rule rule = { .word = cache_get(&book->rules, key) };
	struct code code;

	if (rule.word || (!code_map_find(map, pc, &code) && !code_map_try_reading(map)))
		return rule;
	if (!code_map_find(map, pc, &code))
		rule.kind = RULE_UNFOLLOWED;
	else if (code.module && code.module->fd >= 0)
		rule = cfi_rule(cfi_of(book, code.module), code.address);
	else
		rule = FRAME_POINTER_RULE;
	cache_put(&book->rules, key, rule.word);
	return rule;
}
