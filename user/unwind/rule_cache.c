#include "user/unwind/rule_cache.h"

#include "user/binary/frame_rules.h"

#define MAX_UNCONFIRMED 4096

void rule_cache_deinit(struct rule_cache *cache)
{
	code_sources_close(&cache->sources);
	hash_table_clear(&cache->unconfirmed);
	hash_table_clear(&cache->older_unconfirmed);
}

static void add_unconfirmed(struct rule_cache *cache, uint64_t key)
{
	if (cache->unconfirmed.count == MAX_UNCONFIRMED) {
		for (size_t i = 0; i < MAX_UNCONFIRMED; i++)
			cache_put(&cache->rules, cache->unconfirmed.keys[i], 0);
		hash_table_clear(&cache->older_unconfirmed);
		cache->older_unconfirmed = cache->unconfirmed;
		cache->unconfirmed = (struct hash_table){ 0 };
	}
	hash_table_add(&cache->unconfirmed, key);
}

static struct guess learn(const struct unknown_frame *frame)
{
	SCOPED_SOURCE struct code_source source = source_at(frame, frame->at.pc, 0);
	union rule rule = { .word = 0 };

	if (!source.is_known)
		rule.kind = RULE_UNFOLLOWED;
	else if (source.cfi && source.is_gate)
		rule = cfi_stated_rule(source.cfi, source.address);
	else if (source.cfi)
		rule = frame_rule(source.cfi, source.address, frame->interrupted);
	if (!rule.word && source.is_gate)
		rule = FRAME_POINTER_RULE;
	return rule.word ? (struct guess){ rule, GUESS_CONFIRMED } : guess_rule(frame);
}

static bool is_in_interpreter(struct code_map *map, uint64_t pc)
{
	struct code code;

	return code_map_find(map, pc, &code) && code.module &&
	       span_holds(module_known_symbols(code.module)->interpreter, code.address);
}

union rule rule_cache_get(const struct rule_cache *cache, uint64_t generation, uint64_t pc)
{
	union rule rule = { .word = cache_get(&cache->rules, rule_key(generation, pc)) };

	rule.kind &= ~RULE_IN_INTERPRETER;
	return rule;
}

struct guess rule_cache_find(struct rule_cache *cache, uint64_t generation,
			     const struct unknown_frame *frame, bool keeps_untested)
{
	uint64_t key = rule_key(generation, frame->at.pc);
	struct guess guess = { rule_cache_get(cache, generation, frame->at.pc), GUESS_CONFIRMED };

	if (guess.rule.word || (!code_map_find(frame->map, frame->at.pc, &(struct code){ 0 }) &&
				!code_map_try_reading(frame->map)))
		return guess;
	guess = learn(frame);
	if (guess.confidence == GUESS_UNCONFIRMED)
		add_unconfirmed(cache, key);

	union rule marked = guess.rule;

	if (is_in_interpreter(frame->map, frame->at.pc))
		marked.kind |= RULE_IN_INTERPRETER;
	if (guess.confidence != GUESS_UNTESTED || keeps_untested)
		cache_put(&cache->rules, key, marked.word);
	return guess;
}

bool rule_cache_is_unconfirmed(struct rule_cache *cache, uint64_t generation,
			       const struct unknown_frame *frame, bool is_generated)
{
	uint64_t key = rule_key(generation, frame->at.pc);
	union rule rule = { .word = is_generated ? cache_get(&cache->rules, key) : 0 };

	/* A JIT may have put code with another frame there, which nothing tells us of. */
	if (rule.kind == RULE_FROM_SP && code_contradicts(frame, rule)) {
		cache_put(&cache->rules, key, 0);
		return true;
	}
	return hash_table_has(&cache->unconfirmed, key) ||
	       hash_table_has(&cache->older_unconfirmed, key);
}
