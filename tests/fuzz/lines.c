/* /proc/PID/maps, cgroups, perf maps, the paths that BPF sends, and DWARF's line programs. */
#include "fuzz.h"

#include "user/binary/line_program.h"
#include "user/binary/lookup.h"
#include "user/process/maps.h"
#include "user/process/match.h"
#include "user/runtimes/runtime.h"
#include "user/unwind/payloads.h"

extern const struct runtime perf_map_runtime;

static void check_name(void *context, size_t index, const struct source *sources, size_t count)
{
	require(index < 2 && count == 1 && *sources->function && !strchr(sources->function, '\n'));
}

static void check_row(void *context, const struct line_row *row)
{
	require(row->start < row->end);
}

static void read_path(const uint8_t *data, size_t size)
{
	struct payloads payloads = { .budget.limit = SIZE_MAX };
	struct payload_record record = { .head.type = RECORD_PATH };

	size = MIN(size, sizeof(record.bytes));
	memcpy(record.bytes, data, size);
	payloads_add(&payloads, &record, size);

	SCOPED char *path = payloads_path(&payloads, &record.head);

	require(!path || (*path == '/' && strlen(path) == size));
	payloads_clear(&payloads);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED char *line = as_text(data, size);
	SCOPED char *service = service_of_cgroup(line);
	SCOPED_FD int file = as_file(data, size);
	const uint64_t addresses[] = { 0x18, UINT64_MAX };
	struct mapping mapping;

	require(strlen(service) <= size);
	if (mapping_parse(line, &mapping))
		require(mapping.start < mapping.end && !strchr(mapping.path, '\n'));
	perf_map_runtime.look_up(&(struct lookup){
		.module_fd = file, .addresses = addresses, .count = 2, .answer = check_name });
	line_program_run((struct cursor){ data, size, false }, (struct span){ 0, UINT64_MAX },
			 check_row, NULL);
	read_path(data, size);
	return 0;
}
