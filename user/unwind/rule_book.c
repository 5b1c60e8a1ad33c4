#include "user/unwind/rule_book.h"

#include "user/binary/frame_rules.h"
#include "user/profile/frame_set.h"

#define MAX_DOUBTS 4096

struct rule_book {
	struct cache rules;
	struct code_sources sources;
	/* The keys of the rules in doubt. The older ones have left the cache, but walks that used
	 * them may still be in the ring. */
	struct frame_set doubts, older_doubts;
};

struct rule_book *rule_book_create(struct cache rules)
{
	struct rule_book *book = NEW(struct rule_book);

	book->rules = rules;
	return book;
}

void rule_book_destroy(struct rule_book *book)
{
	if (!book)
		return;
	code_sources_close(&book->sources);
	frame_set_deinit(&book->doubts);
	frame_set_deinit(&book->older_doubts);
	free(book);
}

struct code_sources *rule_book_sources(struct rule_book *book)
{
	return &book->sources;
}

static void add_doubt(struct rule_book *book, uint64_t key)
{
	if (book->doubts.count == MAX_DOUBTS) {
		for (size_t i = 0; i < MAX_DOUBTS; i++)
			cache_put(&book->rules, book->doubts.frames[i], 0);
		frame_set_deinit(&book->older_doubts);
		book->older_doubts = book->doubts;
		book->doubts = (struct frame_set){ 0 };
	}
	frame_set_add(&book->doubts, key);
}

static struct guess learn(const struct unknown_frame *frame)
{
	SCOPED_SOURCE struct code_source source;
	union rule rule = { .word = 0 };

	if (!code_source_find(frame->sources, frame->map, frame->at.pc, 0, &source))
		rule.kind = RULE_UNFOLLOWED;
	else if (source.is_gate)
		rule = source.cfi ? cfi_stated_rule(source.cfi, source.address) : rule;
	else if (source.cfi)
		rule = frame_rule(source.cfi, source.address, frame->interrupted);
	if (!rule.word && source.is_gate)
		rule = FRAME_POINTER_RULE;
	return rule.word ? (struct guess){ rule, GUESS_CONFIRMED } : guess_rule(frame);
}

union rule rule_book_kept(const struct rule_book *book, uint64_t generation, uint64_t pc)
{
	return (union rule){ .word = cache_get(&book->rules, rule_key(generation, pc)) };
}

struct guess rule_book_find(struct rule_book *book, uint64_t generation,
			    const struct unknown_frame *frame, bool keeps_untested)
{
	uint64_t key = rule_key(generation, frame->at.pc);
	struct guess guess = { rule_book_kept(book, generation, frame->at.pc), GUESS_CONFIRMED };

	if (guess.rule.word || (!code_map_find(frame->map, frame->at.pc, &(struct code){ 0 }) &&
				!code_map_try_reading(frame->map)))
		return guess;
	guess = learn(frame);
	if (guess.verdict == GUESS_DOUBTED)
		add_doubt(book, key);
	if (guess.verdict != GUESS_UNTESTED || keeps_untested)
		cache_put(&book->rules, key, guess.rule.word);
	return guess;
}

bool rule_book_doubts(struct rule_book *book, uint64_t generation,
		      const struct unknown_frame *frame, bool is_generated)
{
	uint64_t key = rule_key(generation, frame->at.pc);
	union rule rule = { .word = is_generated ? cache_get(&book->rules, key) : 0 };

	/* A JIT may have put code with another frame there, which nothing tells us of. */
	if (rule.kind == RULE_FROM_SP && code_contradicts(frame, rule)) {
		cache_put(&book->rules, key, 0);
		return true;
	}
	return frame_set_has(&book->doubts, key) || frame_set_has(&book->older_doubts, key);
}
