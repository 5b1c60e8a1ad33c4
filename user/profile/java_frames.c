#include "user/profile/java_frames.h"

#include "user/base/hash.h"
#include "user/base/text.h"

#include <libiberty/hashtab.h>
#include <string.h>

/* So that a table that stays full is not swept for every stack. */
#define REQUESTS_PER_SWEEP 4096

struct java_frames {
	htab_t all;
	struct budget budget;
	size_t requests; /* for new frames, since the last sweep */
};

static hashval_t hash_frame(const void *frame)
{
	return ((const struct java_frame *)frame)->identity;
}

static int same_identity(const void *left, const void *right)
{
	return ((const struct java_frame *)left)->identity ==
	       ((const struct java_frame *)right)->identity;
}

struct java_frames *java_frames_create(struct budget budget)
{
	struct java_frames *frames = NEW(struct java_frames);

	frames->all = htab_create(64, hash_frame, same_identity, free);
	frames->budget = budget;
	return frames;
}

void java_frames_destroy(struct java_frames *frames)
{
	if (frames)
		htab_delete(frames->all);
	free(frames);
}

static struct java_frame *new_frame(struct budget *budget, struct source source, uint64_t identity)
{
	SCOPED char *function = text_printable(source.function ?: "");
	SCOPED char *file = text_printable(source.file ?: "");
	size_t size = sizeof(struct java_frame) + sizeof(struct place) + sizeof(source) +
		      strlen(function) + strlen(file) + 2;
	struct java_frame *frame = budget_overdraw(budget, size);
	struct place *place = (struct place *)(frame + 1);
	char *function_copy = (char *)&place->sources[1];
	char *file_copy = stpcpy(function_copy, function) + 1;

	stpcpy(file_copy, file);
	*frame = (struct java_frame){ .identity = identity, .size = size, .place = place };
	place->source_count = 1;
	place->sources[0] = (struct source){ *function ? function_copy : NULL,
					     *file ? file_copy : NULL, source.line };
	budget_charge(budget, SLOT_BYTES);
	return frame;
}

uint64_t java_frames_intern(struct java_frames *frames, struct source source)
{
	struct java_frame wanted = {
		.identity = hash_add_text(
			hash_add(hash_add_text(0, source.function ?: ""), source.line),
			source.file ?: ""),
	};
	struct java_frame *frame = htab_find(frames->all, &wanted);

	if (!frame) {
		frames->requests++;
		if (source.function && frames->budget.used > frames->budget.limit)
			return java_frames_intern(frames, (struct source){ 0 });
		frame = new_frame(&frames->budget, source, wanted.identity);
		*htab_find_slot(frames->all, frame, INSERT) = frame;
	}
	return (uint64_t)FRAME_JAVA << FRAME_TAG_SHIFT | (uintptr_t)frame;
}

static int free_if_unused(void **slot, void *context)
{
	struct java_frames *frames = context;
	struct java_frame *frame = *slot;

	if (!atomic_load(&frame->traces)) {
		budget_refund(&frames->budget, footprint(frame->size) + SLOT_BYTES);
		htab_clear_slot(frames->all, slot);
	}
	return true;
}

bool java_frames_sweep(struct java_frames *frames)
{
	if (!budget_is_tight(&frames->budget) ||
	    frames->requests < MIN(REQUESTS_PER_SWEEP, htab_elements(frames->all) / 16 + 1))
		return false;
	frames->requests = 0;
	htab_traverse(frames->all, free_if_unused, frames);
	return true;
}
