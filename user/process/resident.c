#include "user/process/resident.h"

#include "bpf/abi/records.h"
#include "bpf/arch/abi.h"
#include "user/base/text.h"
#include "user/process/maps.h"
#include "user/process/pagemap.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

/* PAGEMAP_SCAN, which Debian 12's headers lack. */
struct page_run {
	uint64_t start, end, categories;
};

struct scan_request {
	uint64_t size, flags;
	uint64_t start, end, walk_end;
	uint64_t runs, run_room, max_pages;
	uint64_t inverted, required, any_of, returned;
};

#define SCAN_PAGES _IOWR('f', 16, struct scan_request)
#define IS_BACKED (1 << 2)
#define IS_PRESENT (1 << 3)
#define IS_SWAPPED (1 << 4)
#define IS_ZERO_PAGE (1 << 5)
#define USER_SPACE_END (((uint64_t)1 << USER_ADDRESS_BITS) - page_bytes())

#define STEP_BYTES (256 * MIB)
#define RUNS_PER_SCAN 512

/* Below this size, a scan of its own for a mapping would cost more than it saves. */
#define MIN_UNIFORM_BYTES MIB

/* As much as one page of page-table entries maps. */
#define HUGE_PAGE_BYTES (page_bytes() / sizeof(uint64_t) * page_bytes())

/* Page tables of this size map about two steps, so smaps is done with them soon enough. */
#define FEW_PAGE_TABLES MIB

/* It takes about half a second to read the entries for this much. */
#define MAX_READ_BYTES (256 * 1024 * MIB)

#define ENTRIES_PER_READ 8192

static bool can_scan(int pagemap)
{
	struct scan_request nothing = { .size = sizeof(nothing) };

	return !ioctl(pagemap, SCAN_PAGES, &nothing);
}

bool resident_can_scan(void)
{
	SCOPED_FILE FILE *pagemap = fopen("/proc/self/pagemap", "re");

	return pagemap && can_scan(fileno(pagemap));
}

static enum page_state state_of(bool is_present, bool is_backed)
{
	return !is_present ? PAGE_SWAPPED : is_backed ? PAGE_BACKED : PAGE_ANONYMOUS;
}

/* RSS leaves hugetlb pages out, and the page tables do not tell them from transparent huge ones.
 * The size of a block is asked first, as statfs() could hang on a network file system. */
static bool is_hugetlb(const struct process *process, const struct process_status *status,
		       const struct mapping *mapping)
{
	if (!status->hugetlb_bytes || !mapping->device || major(mapping->device) ||
	    (mapping->start | mapping->end) % HUGE_PAGE_BYTES)
		return false;

	SCOPED char *name =
		xasprintf("map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
	SCOPED_FD int directory = process_open_directory(process);
	SCOPED_FD int file = openat(directory, name, O_PATH | O_CLOEXEC);
	struct statx facts;
	struct statfs system;

	return !statx(file, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &facts) &&
	       facts.stx_blksize >= HUGE_PAGE_BYTES && !fstatfs(file, &system) &&
	       system.f_type == HUGETLBFS_MAGIC;
}

struct scanner {
	const struct process *process;
	const struct process_status *status;
	int pagemap;
	uint64_t at; /* all below it has been visited */
	uint64_t
		listed; /* from there to here are small mappings, which wait to be scanned as one */
	int error;
	run_visitor *visit;
	void *context;
};

/* Visits the runs up to END. If MAPPING is given, all of its resident pages are of one kind. */
static void scan_up_to(struct scanner *scanner, uint64_t end, const struct mapping *mapping)
{
	struct page_run runs[RUNS_PER_SCAN] = { 0 };
	struct scan_request request = {
		.size = sizeof(request),
		.runs = (uintptr_t)runs,
		.run_room = RUNS_PER_SCAN,
		.inverted = IS_ZERO_PAGE,
		.required = IS_ZERO_PAGE,
		/* Guard pages look swapped out too, so this is asked only where it can matter. */
		.any_of = IS_PRESENT | (scanner->status->size.swap_bytes ? IS_SWAPPED : 0),
		.returned = IS_PRESENT | (mapping ? 0 : IS_BACKED),
	};

	end = MIN(end, USER_SPACE_END);
	while (!scanner->error && scanner->at < end) {
		request.start = scanner->at;
		request.end = MIN(end, request.start + STEP_BYTES);

		int count = ioctl(scanner->pagemap, SCAN_PAGES, &request);

		scanner->error = count < 0 ? errno : 0;
		for (int i = 0; i < count; i++)
			scanner->visit(scanner->context, runs[i].start, runs[i].end,
				       state_of(runs[i].categories & IS_PRESENT,
						mapping ? mapping->shared
							: runs[i].categories & IS_BACKED));
		/* The kernel's own mark can lag behind what it has returned. */
		scanner->at = MAX(request.walk_end, count > 0 ? runs[count - 1].end : 0);
	}
}

/* To tell whether a page is backed the kernel must look at its record, which makes a scan six times
 * as slow. Only a private mapping of a file can have pages of both kinds. */
static void scan_mapping(struct scanner *scanner, const struct mapping *mapping)
{
	bool is_uniform = mapping->end - mapping->start >= MIN_UNIFORM_BYTES &&
			  (!mapping->inode || mapping->shared);
	bool is_left_out = is_hugetlb(scanner->process, scanner->status, mapping);

	if (is_uniform || is_left_out || mapping->end > scanner->at + STEP_BYTES) {
		scan_up_to(scanner, scanner->listed, NULL);
		scanner->at = MAX(scanner->at, is_left_out ? mapping->end : mapping->start);
	}
	if (is_uniform)
		scan_up_to(scanner, mapping->end, mapping);
	scanner->listed = mapping->end;
}

/* A large mapping that allows no access is taken for a mere reservation. */
static uint64_t bytes_to_read(const struct mapping *mapping)
{
	uint64_t length = mapping->end - mapping->start;

	return mapping->accessible || length <= STEP_BYTES ? length : 0;
}

static bool runs_without_scan(const struct process *process, const struct process_status *status,
			      bool may_stall, run_visitor *visit, void *context)
{
	uint64_t bytes = 0;

	if (status->page_table_bytes <= FEW_PAGE_TABLES)
		return resident_runs_by_smaps(process, visit, context);
	for_each_mapping(mapping, process)
		bytes += bytes_to_read(mapping);
	if (bytes <= MAX_READ_BYTES)
		return resident_runs_by_reading(process, visit, context);
	return may_stall && resident_runs_by_smaps(process, visit, context);
}

bool resident_runs(const struct process *process, bool may_stall, run_visitor *visit, void *context)
{
	SCOPED_FILE FILE *pagemap = process_open_file(process, "pagemap");
	struct process_status status;

	if (!pagemap || !process_read_status(process, &status))
		return false;
	if (!can_scan(fileno(pagemap)))
		return runs_without_scan(process, &status, may_stall, visit, context);

	struct scanner scanner = { process, &status, fileno(pagemap), .visit = visit,
				   .context = context };
	SCOPED_MAPS struct maps_reader maps = maps_open(process);

	for (const struct mapping *mapping; (mapping = maps_next(&maps));)
		scan_mapping(&scanner, mapping);
	scan_up_to(&scanner, scanner.listed, NULL);
	return maps.file && !scanner.error;
}

struct reader {
	FILE *pagemap;
	uint64_t zero_frame, huge_zero_frame; /* or 0 */
	uint64_t *entries;
	run_visitor *visit;
	void *context;
};

/* Memory that was read and never written is present, on a page that RSS leaves out. There is one of
 * each size, and ADVICE chooses between them. */
static uint64_t find_zero_frame(int advice)
{
	SCOPED_FILE FILE *pagemap = fopen("/proc/self/pagemap", "re");
	char *room = mmap(NULL, 2 * HUGE_PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t entry = 0;

	if (room == MAP_FAILED)
		return 0;

	volatile char *page = room + -(uintptr_t)room % HUGE_PAGE_BYTES;

	madvise(room, 2 * HUGE_PAGE_BYTES, advice);
	if (*page || !pagemap_read(pagemap, (uintptr_t)page, &entry, 1))
		entry = 0;
	munmap(room, 2 * HUGE_PAGE_BYTES);
	return entry & PAGEMAP_EXCLUSIVE ? 0 : entry & PAGEMAP_FRAME;
}

static bool is_in_use(const struct reader *reader, uint64_t entry)
{
	if (!(entry & PAGEMAP_PRESENT))
		return entry & PAGEMAP_SWAPPED;

	uint64_t frame = entry & PAGEMAP_FRAME;

	return !(reader->zero_frame && frame == reader->zero_frame) &&
	       !(reader->huge_zero_frame &&
		 frame - reader->huge_zero_frame < HUGE_PAGE_BYTES / page_bytes());
}

/* What a mapping has, at most. */
struct mapping_use {
	uint64_t start, end;
	uint64_t resident, anonymous, swapped;
};

/* Stops once it has found all that the mapping is known to have. */
static void read_mapping(const struct reader *reader, struct mapping_use use)
{
	if (use.resident == use.end - use.start &&
	    (!use.anonymous || use.anonymous == use.resident)) {
		reader->visit(reader->context, use.start, use.end, state_of(true, !use.anonymous));
		return;
	}
	for (uint64_t at = use.start; at < use.end && (use.resident || use.swapped);) {
		size_t count = MIN((use.end - at) / page_bytes(), ENTRIES_PER_READ);

		if (!pagemap_read(reader->pagemap, at, reader->entries, count))
			return;
		for (size_t i = 0; i < count; i++, at += page_bytes()) {
			uint64_t entry = reader->entries[i];
			uint64_t *left = entry & PAGEMAP_PRESENT ? &use.resident : &use.swapped;

			if (!*left || !is_in_use(reader, entry))
				continue;
			/* Older kernels do not mark a huge page as backed. */
			reader->visit(reader->context, at, at + page_bytes(),
				      state_of(entry & PAGEMAP_PRESENT,
					       entry & PAGEMAP_BACKED || !use.anonymous));
			*left -= page_bytes();
		}
	}
}

bool resident_runs_by_reading(const struct process *process, run_visitor *visit, void *context)
{
	SCOPED_FILE FILE *pagemap = process_open_file(process, "pagemap");
	SCOPED_MAPS struct maps_reader maps = maps_open(process);
	struct process_status status;

	if (!pagemap || !maps.file || !process_read_status(process, &status))
		return false;

	SCOPED uint64_t *entries = NEW_ARRAY(uint64_t, ENTRIES_PER_READ);
	struct reader reader = {
		.pagemap = pagemap,
		.zero_frame = find_zero_frame(MADV_NOHUGEPAGE),
		.huge_zero_frame = find_zero_frame(MADV_HUGEPAGE),
		.entries = entries,
		.visit = visit,
		.context = context,
	};

	/* A machine without transparent huge pages gives the small one both times. */
	if (reader.huge_zero_frame == reader.zero_frame)
		reader.huge_zero_frame = 0;
	for (const struct mapping *mapping; (mapping = maps_next(&maps));) {
		struct mapping_use use = {
			.start = mapping->start,
			.end = mapping->start + bytes_to_read(mapping),
			.resident = UINT64_MAX,
			.anonymous = mapping->shared ? 0 : UINT64_MAX,
			.swapped = status.size.swap_bytes ? UINT64_MAX : 0,
		};

		if (!is_hugetlb(process, &status, mapping))
			read_mapping(&reader, use);
	}
	return true;
}

static uint64_t size_on(const char *line)
{
	return strtoull(strchr(line, ':') + 1, NULL, 10) * KIB;
}

bool resident_runs_by_smaps(const struct process *process, run_visitor *visit, void *context)
{
	SCOPED_FILE FILE *pagemap = process_open_file(process, "pagemap");
	SCOPED_FILE FILE *smaps = process_open_file(process, "smaps");

	if (!pagemap || !smaps)
		return false;

	SCOPED uint64_t *entries = NEW_ARRAY(uint64_t, ENTRIES_PER_READ);
	struct reader reader = { pagemap, find_zero_frame(MADV_NOHUGEPAGE), .entries = entries,
				 .visit = visit, .context = context };
	struct mapping mapping = { 0 }, parsed;
	struct mapping_use use = { 0 };
	SCOPED char *line = NULL;
	size_t room = 0;

	while (getline(&line, &room, smaps) > 0) {
		if (starts_with(line, "Rss:")) {
			use.resident = size_on(line);
		} else if (starts_with(line, "Anonymous:")) {
			use.anonymous = size_on(line);
		} else if (starts_with(line, "Swap:")) {
			/* Shared memory that is swapped out leaves no trace in the page tables. */
			use.swapped = mapping.shared ? 0 : size_on(line);
			read_mapping(&reader, use);
		} else if (mapping_parse(line, &parsed)) {
			mapping = parsed;
			use = (struct mapping_use){ .start = mapping.start, .end = mapping.end };
		}
	}
	return true;
}
