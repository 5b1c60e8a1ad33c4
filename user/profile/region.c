#include "user/profile/region.h"

#include "bpf/abi/records.h"
#include "user/base/memory.h"

#include <math.h>
#include <string.h>

const char *memory_kind_key(enum memory_kind kind)
{
#define MEMORY_KIND_KEY(name, key, words) [name] = (key),
	static const char *const keys[] = { MEMORY_KINDS(MEMORY_KIND_KEY) };

	return keys[kind];
}

const char *memory_kind_words(enum memory_kind kind)
{
#define MEMORY_KIND_WORDS(name, key, words) [name] = (words),
	static const char *const all_words[] = { MEMORY_KINDS(MEMORY_KIND_WORDS) };

	return all_words[kind];
}

uint64_t share_of_pages(uint64_t length, float share)
{
	return (uint64_t)llround((double)length / PAGE_BYTES * share) * PAGE_BYTES;
}

size_t file_name_size(const char *path)
{
	return sizeof(struct file_name) + strlen(path) + 1;
}

struct file_name *file_name_retain(struct file_name *name)
{
	if (name)
		atomic_fetch_add(&name->references, 1);
	return name;
}

struct file_name *file_name_create(const char *path)
{
	struct file_name *name = xcalloc(1, file_name_size(path));

	memcpy(name->path, path, strlen(path));
	return file_name_retain(name);
}

void file_name_release(struct file_name *name)
{
	if (name && atomic_fetch_sub(&name->references, 1) == 1)
		free(name);
}

int regions_by_origin(const void *left_region, const void *right_region)
{
	const struct region *left = left_region, *right = right_region;

	return COMPARE(left->stack, right->stack) ?:
	       COMPARE(left->kind, right->kind) ?:
	       strcmp(left->file ? left->file->path : "", right->file ? right->file->path : "");
}
