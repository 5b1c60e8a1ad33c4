#include "user/guard/signatures.h"

#include "user/arch/detour.h"

#include <string.h>

/* A run of this many bytes, not counting padding, is taken for a copy. The common prologues and
 * epilogues, which unrelated functions share, are shorter. */
#define CONVINCING_BYTES 20

/* Data has no such look-alikes, so there a run need only be too long to come about by chance. */
#define CONVINCING_BYTES_IN_DATA 7

static void overlay(struct signature *signature, const struct change *change)
{
	for (size_t i = 0; i < change->length; i++) {
		uint64_t at = change->file_offset + i - (signature->file_offset - CONTEXT_BYTES);

		if (at < SIGNATURE_BYTES)
			signature->changed[at] = change->bytes[i];
	}
}

size_t signatures_make(int file, const struct change *changes, size_t count,
		       struct signature **signatures)
{
	size_t made = 0;

	*signatures = NULL;
	for (const struct change *change = changes; change < changes + count; change++) {
		struct signature signature = { .file_offset = change->file_offset,
					       .length = change->length,
					       .reach = change->reach };
		bool is_known = false;

		for (size_t i = 0; i < made; i++)
			is_known |= (*signatures)[i].file_offset == change->file_offset;
		if (is_known || change->is_inert ||
		    pread(file, signature.original, SIGNATURE_BYTES,
			  (off_t)(change->file_offset - CONTEXT_BYTES)) <
			    CONTEXT_BYTES + change->length)
			continue;
		memcpy(signature.changed, signature.original, SIGNATURE_BYTES);
		for (size_t i = 0; i < count; i++)
			overlay(&signature, &changes[i]);
		if (memcmp(signature.changed + CONTEXT_BYTES, signature.original + CONTEXT_BYTES,
			   change->length) != 0)
			*APPEND(*signatures, made) = signature;
	}
	return made;
}

static unsigned neighbours_key(uint8_t first, uint8_t second, bool are_after)
{
	return (first << 4 ^ second) << 1 | are_after;
}

/* Either of the two bytes at POSITION may be another change, which may have been undone. */
static void index_neighbours(struct signature_set *set, const struct signature *signature,
			     size_t position)
{
	const uint8_t *versions[] = { signature->original, signature->changed };

	for (unsigned choice = 0; choice < 4; choice++) {
		unsigned key = neighbours_key(versions[choice / 2][position],
					      versions[choice % 2][position + 1],
					      position > CONTEXT_BYTES);

		setbit(set->neighbours, key);
	}
}

struct signature_set *signature_set_create(const struct signature *signatures, size_t count)
{
	struct signature_set *set = xcalloc(1, sizeof(*set) + count * sizeof(*signatures));

	for (set->count = 0; set->count < count; set->count++) {
		const struct signature *signature = &signatures[set->count];

		set->all[set->count] = *signature;
		setbit(set->first_bytes, signature->changed[CONTEXT_BYTES]);
		index_neighbours(set, signature, CONTEXT_BYTES - 2);
		index_neighbours(set, signature, CONTEXT_BYTES + 1);
	}
	return set;
}

/* How the code around one position agrees with a signature. */
struct agreement {
	size_t before, after; /* bytes in a row; those after include the change */
	size_t telling;	      /* those of them that are neither padding nor the change */
};

static bool agrees_at(const struct signature *signature, size_t index, uint8_t byte)
{
	return byte == signature->original[index] || byte == signature->changed[index];
}

static bool is_telling(uint8_t byte)
{
	return byte && byte != BREAKPOINT;
}

static struct agreement compare(const struct signature *signature, const struct excerpt *excerpt,
				size_t position)
{
	const uint8_t *code = excerpt->bytes + position;
	size_t most_before = MIN(position, (size_t)CONTEXT_BYTES);
	size_t most_after = MIN(excerpt->size - position, (size_t)SIGNATURE_BYTES - CONTEXT_BYTES);
	struct agreement run = { 0 };

	for (; run.after < most_after &&
	       agrees_at(signature, CONTEXT_BYTES + run.after, code[run.after]);
	     run.after++)
		run.telling += run.after >= signature->length && is_telling(code[run.after]);
	for (; run.before < most_before &&
	       agrees_at(signature, CONTEXT_BYTES - run.before - 1, *(code - run.before - 1));
	     run.before++)
		run.telling += is_telling(*(code - run.before - 1));
	return run;
}

/* The jump may begin with the bytes that the file has there, so it can be anywhere in the run. */
static bool jumps_back(const struct signature *signature, const struct excerpt *excerpt,
		       size_t position, struct agreement run)
{
	uint64_t original = excerpt->file_address + signature->file_offset;

	for (size_t at = position + signature->length; at <= position + run.after; at++)
		if (hook_jumps_to(excerpt->bytes + at, excerpt->size - at, excerpt->address + at,
				  original + at - position))
			return true;
	return false;
}

static bool is_whole(const uint8_t *code, const uint8_t *version, size_t length)
{
	return !memcmp(code, version + CONTEXT_BYTES, length);
}

const struct signature *signature_at(const struct signature_set *set, const struct excerpt *excerpt,
				     size_t position)
{
	const uint8_t *code = excerpt->bytes + position;
	const struct signature *best = NULL;
	size_t best_score =
		(excerpt->has_saved_bytes ? CONVINCING_BYTES_IN_DATA : CONVINCING_BYTES) - 1;

	for (const struct signature *each = set->all; each < set->all + set->count; each++) {
		struct agreement run = compare(each, excerpt, position);

		if (run.after < each->length || !(is_whole(code, each->changed, each->length) ||
						  is_whole(code, each->original, each->length)))
			continue;
		if (run.before + run.after > 2 && jumps_back(each, excerpt, position, run))
			return each;
		if (run.telling > best_score) {
			best = each;
			best_score = run.telling;
		}
	}
	return best;
}

static bool has_known_neighbours(const struct signature_set *set, const struct excerpt *excerpt,
				 size_t position)
{
	const uint64_t padding = UINT64_MAX / UINT8_MAX * BREAKPOINT;
	const uint8_t *code = excerpt->bytes + position;

	/* Some compilers and JITs pad their code with long runs of breakpoints. */
	if (position + sizeof(padding) <= excerpt->size && !memcmp(code, &padding, sizeof(padding)))
		return false;
	return (position >= 2 &&
		isset(set->neighbours, neighbours_key(code[-2], code[-1], false))) ||
	       (position + 2 < excerpt->size &&
		isset(set->neighbours, neighbours_key(code[1], code[2], true)));
}

void signatures_search(const struct signature_set *set, const struct excerpt *excerpt, size_t from,
		       size_t to, signature_visitor *visit, void *context)
{
	const uint8_t *end = excerpt->bytes + to;

	for (int first = 0; first <= UINT8_MAX; first++) {
		if (!isset(set->first_bytes, first))
			continue;
		for (const uint8_t *code = excerpt->bytes + from;
		     code < end && (code = memchr(code, first, end - code)); code++) {
			size_t position = code - excerpt->bytes;
			const struct signature *found =
				has_known_neighbours(set, excerpt, position)
					? signature_at(set, excerpt, position)
					: NULL;

			if (found && is_whole(code, found->changed, found->length))
				visit(context, found, position);
		}
	}
}
