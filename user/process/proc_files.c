#include "user/process/proc_files.h"

#include "bpf/arch/abi.h"
#include "user/base/memory.h"

#include <fcntl.h>
#include <string.h>

FILE *proc_open(int directory, const char *path)
{
	int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? NULL : fdopen(fd, "r");
}

bool proc_read_name(int directory, const char *path, char name[THREAD_NAME_SIZE])
{
	SCOPED_FD int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? 0 : read(fd, name, THREAD_NAME_SIZE);

	name[MAX(length - 1, 0)] = '\0'; /* in the place of the newline */
	return length > 0;
}

/* The name in a stat file may hold anything, so fields count from its closing bracket. */
uint64_t proc_stat_field(FILE *file, enum stat_field number, uint64_t otherwise)
{
	SCOPED_FILE FILE *taken = file;
	char text[1024] = "";
	const char *field =
		taken && fread(text, 1, sizeof(text) - 1, taken) ? strrchr(text, ')') : NULL;

	for (unsigned i = 2; field && i < number; i++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) : otherwise;
}

bool proc_next_cgroup(FILE *file, struct cgroup_line *line)
{
	char *rest = file ? fgets(line->text, sizeof(line->text), file) : NULL;

	strsep(&rest, ":");
	line->controllers = strsep(&rest, ":");
	line->path = strsep(&rest, "\n");
	return line->path;
}

char *proc_read_status(FILE *file)
{
	SCOPED_FILE FILE *taken = file;
	char *text = NULL;

	if (taken && getdelim(&text, &(size_t){ 0 }, '\0', taken) > 0)
		return text;
	free(text);
	return xstrdup("");
}

const char *status_value(const char *text, const char *key)
{
	char start[32];
	int length = snprintf(start, sizeof(start), "\n%s:\t", key);
	const char *line = strstr(text, start);

	return line ? line + length : "";
}

uint64_t status_number(const char *text, const char *key, int base)
{
	const char *value = status_value(text, key);

	return strtoull(memrchr(value, '\t', strcspn(value, "\n")) ?: value, NULL, base);
}

/* The next line lists the features that are locked, whether on or off. */
bool status_has_shadow_stack(const char *text)
{
	const char *features = status_value(text, THREAD_FEATURES_KEY);

	return memmem(features, strcspn(features, "\n"), "shstk", strlen("shstk"));
}
