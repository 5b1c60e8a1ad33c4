#include "user/guard/process_trees.h"

#include <string.h>

struct process_tree *process_trees_find(const struct process_trees *trees, uint32_t number)
{
	struct process_tree *tree = trees->first;

	while (tree && tree->number != number)
		tree = tree->next;
	return tree;
}

struct process_tree *process_trees_add(struct process_trees *trees, uint32_t number, pid_t pid)
{
	struct process_tree *tree = process_trees_find(trees, number);

	if (tree)
		return tree;
	tree = NEW(struct process_tree);
	tree->number = number;
	tree->pid = pid;
	tree->next = trees->first;
	pthread_rwlock_wrlock(&trees->lock);
	trees->first = tree;
	pthread_rwlock_unlock(&trees->lock);
	return tree;
}

static struct signature_set *share(struct process_trees *trees, const struct signature *signatures,
				   size_t count)
{
	struct signature_set *shared = trees->signatures;

	while (shared && (shared->count != count ||
			  memcmp(shared->all, signatures, count * sizeof(*signatures)) != 0))
		shared = shared->next;
	if (!shared) {
		shared = signature_set_create(signatures, count);
		shared->next = trees->signatures;
		trees->signatures = shared;
	}
	shared->users++;
	return shared;
}

static void stop_sharing(struct process_trees *trees, struct signature_set *shared)
{
	struct signature_set **link = &trees->signatures;

	if (!shared || --shared->users)
		return;
	while (*link != shared)
		link = &(*link)->next;
	*link = shared->next;
	free(shared);
}

void process_trees_remove(struct process_trees *trees, struct process_tree *tree)
{
	struct process_tree **link = &trees->first;

	while (*link != tree)
		link = &(*link)->next;
	pthread_rwlock_wrlock(&trees->lock);
	*link = tree->next;
	pthread_rwlock_unlock(&trees->lock);
	for (size_t i = 0; i < tree->file_count; i++)
		stop_sharing(trees, tree->files[i].signatures);
	free(tree);
}

static struct changed_file *find_file(struct process_tree *tree,
				      const struct guarded_file *identity)
{
	for (struct changed_file *file = tree->files; file < tree->files + tree->file_count; file++)
		if (guarded_files_are_one(&file->identity, identity))
			return file;
	return NULL;
}

void process_trees_note_file(struct process_trees *trees, struct process_tree *tree,
			     const struct guarded_file *identity,
			     const struct signature *signatures, size_t count)
{
	struct changed_file *old = find_file(tree, identity);
	struct signature_set *shared = count ? share(trees, signatures, count) : NULL;
	struct signature_set *dropped = NULL;

	if (!old && count && tree->file_count == MAX_CHANGED_FILES)
		old = tree->files;
	pthread_rwlock_wrlock(&trees->lock);
	if (old && !count) {
		old->identity = *identity;
	} else if (old) {
		dropped = old->signatures;
		memmove(old, old + 1, (tree->files + --tree->file_count - old) * sizeof(*old));
	}
	if (count)
		tree->files[tree->file_count++] =
			(struct changed_file){ *identity, shared,
					       .has_uprobes = !identity->has_jumps };
	pthread_rwlock_unlock(&trees->lock);
	stop_sharing(trees, dropped);
}

void process_tree_fill_spans(const struct process_tree *tree, struct patched_process *patched)
{
	for (size_t i = 0; i < MIN(tree->file_count, (size_t)MAX_PROBED_SPANS); i++) {
		const struct changed_file *file = &tree->files[tree->file_count - 1 - i];

		patched->probed[i].start = file->identity.address + file->identity.changed.start;
		patched->probed[i].end = file->identity.address + file->identity.changed.end;
	}
}

size_t process_tree_find_uprobes(const struct process_tree *tree, const struct mapping *mapping,
				 struct span span, uint64_t **addresses)
{
	size_t count = 0;

	for (const struct changed_file *file = tree->files;
	     file < tree->files + tree->file_count && !mapping->shared; file++) {
		if (!file->has_uprobes || file->identity.inode != mapping->inode)
			continue;
		for (size_t i = 0; i < file->signatures->count; i++) {
			uint64_t into = file->signatures->all[i].file_offset - mapping->file_offset;

			if (into < mapping->end - mapping->start &&
			    span_holds(span, mapping->start + into))
				*APPEND(*addresses, count) = mapping->start + into;
		}
	}
	return count;
}
