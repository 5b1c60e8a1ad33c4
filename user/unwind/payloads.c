#include "user/unwind/payloads.h"

#include "user/base/clock.h"

#include <string.h>

/* No thread is preempted for this long between a payload and its record. */
#define ORPHANED_AFTER (10 * SECOND)

/* Keeps the chunk of RECORD, or finds the one that it repeats. NULL if that never came. */
static const struct kept_chunk *keep(struct payloads *payloads, const struct payload_record *record,
				     size_t length)
{
	if (record->kept_at > ARRAY_SIZE(payloads->kept))
		return NULL;

	struct kept_chunk **kept = &payloads->kept[record->kept_at - 1];

	if (length == STACK_CHUNK_BYTES) {
		*kept = *kept ?: budget_overdraw(&payloads->budget, sizeof(**kept));
		(*kept)->thread = record->head.thread;
		(*kept)->address = record->address;
		memcpy((*kept)->bytes, record->bytes, length);
	}
	return *kept && (*kept)->thread == record->head.thread &&
			       (*kept)->address == record->address
		       ? *kept
		       : NULL;
}

void payloads_add(struct payloads *payloads, const struct payload_record *record, size_t length)
{
	const uint8_t *bytes = record->bytes;

	if (record->kept_at) {
		const struct kept_chunk *chunk = keep(payloads, record, length);

		if (!chunk)
			return;
		bytes = chunk->bytes;
		length = STACK_CHUNK_BYTES;
	}

	const size_t size = sizeof(struct payload) + length;

	if (payloads->budget.used + footprint(size) > payloads->budget.limit)
		return;

	struct payload *copy = budget_overdraw(&payloads->budget, size);

	copy->next = payloads->latest;
	copy->head = record->head;
	copy->address = record->address;
	copy->length = length;
	memcpy(copy->bytes, bytes, length);
	payloads->latest = copy;
}

const struct payload *payload_find(const struct payload *from, const struct record_head *head,
				   enum record_type type)
{
	while (from && (from->head.thread != head->thread || from->head.time != head->time ||
			from->head.type != type))
		from = from->next;
	return from;
}

static void drop(struct payloads *payloads, struct payload **link)
{
	struct payload *dropped = *link;

	*link = dropped->next;
	budget_free(&payloads->budget, dropped, sizeof(*dropped) + dropped->length);
}

void payloads_finish(struct payloads *payloads, const struct record_head *head)
{
	for (struct payload **link = &payloads->latest; *link;) {
		if ((*link)->head.thread == head->thread ||
		    (*link)->head.time + ORPHANED_AFTER < head->time)
			drop(payloads, link);
		else
			link = &(*link)->next;
	}
}

void payloads_clear(struct payloads *payloads)
{
	while (payloads->latest)
		drop(payloads, &payloads->latest);
	for (size_t i = 0; i < ARRAY_SIZE(payloads->kept); i++) {
		budget_free(&payloads->budget, payloads->kept[i], sizeof(struct kept_chunk));
		payloads->kept[i] = NULL;
	}
}

char *payloads_path(const struct payloads *payloads, const struct record_head *head)
{
	const struct payload *names = payload_find(payloads->latest, head, RECORD_PATH);

	if (!names || !names->length || names->bytes[names->length - 1])
		return NULL;

	char *path = xcalloc(names->length + 1, 1);

	/* The names come last first, so the path is written from its end. */
	for (size_t at = 0; at < names->length;) {
		const char *name = (const char *)names->bytes + at;
		size_t size = strlen(name) + 1;
		char *place = path + names->length - (at += size);

		*place = '/';
		memcpy(place + 1, name, size - 1);
	}
	return path;
}
