/* The rules for native frames, learnt as they are needed and left for BPF. */
#pragma once

#include "bpf/abi/rules.h"
#include "user/base/cache.h"
#include "user/process/code_map.h"

struct rule_book;

struct rule_book *rule_book_create(struct cache rules);
void rule_book_destroy(struct rule_book *book);

/* RULE_NONE if it cannot be told yet whether there is code at PC. */
union rule rule_book_find(struct rule_book *book, struct code_map *map, uint64_t generation,
			  uint64_t pc);
