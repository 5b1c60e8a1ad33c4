#include "user/profile/region.h"

#include "user/base/memory.h"

#include <math.h>
#include <string.h>

#define MEMORY_KIND_LABELS(name, key, words) [name] = { key, words },
const struct memory_kind_labels memory_kinds[] = { MEMORY_KINDS(MEMORY_KIND_LABELS) };

uint64_t share_of_pages(uint64_t length, float share, uint64_t page_size)
{
	return (uint64_t)llround((double)length / (double)page_size * share) * page_size;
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
