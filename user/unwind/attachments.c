#include "user/unwind/attachments.h"

#include "user/base/clock.h"

#include <string.h>

/* No thread is preempted for this long between an attachment and its record. */
#define ORPHANED_AFTER (10 * SECOND)

/* Keeps the page of RECORD, or finds the one that it repeats. NULL if that never came. */
static const struct kept_page *keep(struct attachments *attachments,
				    const struct attachment_record *record, size_t length)
{
	if (record->kept_at > ARRAY_SIZE(attachments->kept))
		return NULL;

	struct kept_page **kept = &attachments->kept[record->kept_at - 1];

	if (length == PAGE_BYTES) {
		*kept = *kept ?: budget_overdraw(&attachments->budget, sizeof(**kept));
		(*kept)->thread = record->head.thread;
		(*kept)->address = record->address;
		memcpy((*kept)->bytes, record->bytes, length);
	}
	return *kept && (*kept)->thread == record->head.thread &&
			       (*kept)->address == record->address
		       ? *kept
		       : NULL;
}

void attachments_add(struct attachments *attachments, const struct attachment_record *record,
		     size_t length)
{
	const uint8_t *bytes = record->bytes;

	if (record->kept_at) {
		const struct kept_page *page = keep(attachments, record, length);

		if (!page)
			return;
		bytes = page->bytes;
		length = PAGE_BYTES;
	}

	struct attachment *copy = budget_allocate(&attachments->budget, sizeof(*copy) + length);

	if (!copy)
		return;
	copy->next = attachments->latest;
	copy->head = record->head;
	copy->address = record->address;
	copy->length = length;
	memcpy(copy->bytes, bytes, length);
	attachments->latest = copy;
}

const struct attachment *attachment_find(const struct attachment *from,
					 const struct record_head *head, enum record_type type)
{
	while (from && (from->head.thread != head->thread || from->head.time != head->time ||
			from->head.type != type))
		from = from->next;
	return from;
}

static void drop(struct attachments *attachments, struct attachment **link)
{
	struct attachment *dropped = *link;

	*link = dropped->next;
	budget_free(&attachments->budget, dropped, sizeof(*dropped) + dropped->length);
}

void attachments_finish(struct attachments *attachments, const struct record_head *head)
{
	for (struct attachment **link = &attachments->latest; *link;) {
		if ((*link)->head.thread == head->thread ||
		    (*link)->head.time + ORPHANED_AFTER < head->time)
			drop(attachments, link);
		else
			link = &(*link)->next;
	}
}

void attachments_clear(struct attachments *attachments)
{
	while (attachments->latest)
		drop(attachments, &attachments->latest);
	for (size_t i = 0; i < ARRAY_SIZE(attachments->kept); i++) {
		budget_free(&attachments->budget, attachments->kept[i], sizeof(struct kept_page));
		attachments->kept[i] = NULL;
	}
}

char *attachments_path(const struct attachments *attachments, const struct record_head *head)
{
	const struct attachment *names = attachment_find(attachments->latest, head, RECORD_PATH);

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
