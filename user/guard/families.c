#include "user/guard/families.h"

#include <string.h>

struct shared_signatures {
	struct signature_set *set;
	size_t users;
	struct shared_signatures *next;
};

struct family *families_find(const struct families *families, uint32_t number)
{
	struct family *family = families->first;

	while (family && family->number != number)
		family = family->next;
	return family;
}

struct family *families_add(struct families *families, uint32_t number, pid_t pid)
{
	struct family *family = families_find(families, number);

	if (family)
		return family;
	family = NEW(struct family);
	family->number = number;
	family->pid = pid;
	family->next = families->first;
	pthread_rwlock_wrlock(&families->lock);
	families->first = family;
	pthread_rwlock_unlock(&families->lock);
	return family;
}

static struct shared_signatures *share(struct families *families,
				       const struct signature *signatures, size_t count)
{
	struct shared_signatures *shared = families->signatures;

	while (shared && (shared->set->count != count ||
			  memcmp(shared->set->all, signatures, count * sizeof(*signatures)) != 0))
		shared = shared->next;
	if (!shared) {
		shared = NEW(struct shared_signatures);
		shared->set = signature_set_create(signatures, count);
		shared->next = families->signatures;
		families->signatures = shared;
	}
	shared->users++;
	return shared;
}

static void stop_sharing(struct families *families, struct shared_signatures *shared)
{
	struct shared_signatures **link = &families->signatures;

	if (!shared || --shared->users)
		return;
	while (*link != shared)
		link = &(*link)->next;
	*link = shared->next;
	free(shared->set);
	free(shared);
}

void families_remove(struct families *families, struct family *family)
{
	struct family **link = &families->first;

	while (*link != family)
		link = &(*link)->next;
	pthread_rwlock_wrlock(&families->lock);
	*link = family->next;
	pthread_rwlock_unlock(&families->lock);
	for (size_t i = 0; i < family->file_count; i++)
		stop_sharing(families, family->files[i].shared);
	free(family);
}

static struct changed_file *find_file(struct family *family, const struct guarded_file *identity)
{
	for (struct changed_file *file = family->files; file < family->files + family->file_count;
	     file++)
		if (guarded_files_are_one(&file->identity, identity))
			return file;
	return NULL;
}

void families_note_file(struct families *families, struct family *family,
			const struct guarded_file *identity, const struct signature *signatures,
			size_t count)
{
	struct changed_file *old = find_file(family, identity);
	struct shared_signatures *shared = count ? share(families, signatures, count) : NULL;
	struct shared_signatures *dropped = NULL;

	if (!old && count && family->file_count == MAX_CHANGED_FILES)
		old = family->files;
	pthread_rwlock_wrlock(&families->lock);
	if (old && !count) {
		old->identity = *identity;
	} else if (old) {
		dropped = old->shared;
		memmove(old, old + 1, (family->files + --family->file_count - old) * sizeof(*old));
	}
	if (count)
		family->files[family->file_count++] =
			(struct changed_file){ *identity, shared, shared->set,
					       .has_uprobes = !identity->has_jumps };
	pthread_rwlock_unlock(&families->lock);
	stop_sharing(families, dropped);
}

void family_fill_spans(const struct family *family, struct carrier *carrier)
{
	for (size_t i = 0; i < MIN(family->file_count, (size_t)MAX_CARRIER_SPANS); i++) {
		const struct changed_file *file = &family->files[family->file_count - 1 - i];

		carrier->probed[i].start = file->identity.address + file->identity.changed.start;
		carrier->probed[i].end = file->identity.address + file->identity.changed.end;
	}
}

struct uprobe_search {
	const struct family *family;
	struct span span;
	uprobe_visitor *visit;
	void *context;
};

static void visit_mapping(void *context, const struct mapping *mapping)
{
	const struct uprobe_search *search = context;

	for (size_t i = 0; i < search->family->file_count && !mapping->shared; i++) {
		const struct changed_file *file = &search->family->files[i];

		if (!file->has_uprobes || file->identity.inode != mapping->inode)
			continue;
		for (size_t j = 0; j < file->signatures->count; j++) {
			uint64_t into = file->signatures->all[j].file_offset - mapping->file_offset;

			if (into < mapping->end - mapping->start &&
			    span_holds(search->span, mapping->start + into))
				search->visit(search->context, mapping, mapping->start + into);
		}
	}
}

void family_visit_uprobes(const struct family *family, const struct process *process,
			  struct span span, uprobe_visitor *visit, void *context)
{
	maps_visit(process, visit_mapping, &(struct uprobe_search){ family, span, visit, context });
}
