#include "user/process/resident.h"

#include "bpf/abi/records.h"
#include "user/base/text.h"
#include "user/process/maps.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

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
#define USER_SPACE_END (((uint64_t)1 << 47) - PAGE_BYTES)

/* A scan holds the target's mmap lock, so each is kept short. */
#define PAGES_PER_SCAN 65536
#define RUNS_PER_SCAN 512

/* Below these sizes, a scan of its own for a mapping would cost more than it saves. */
#define MIN_UNIFORM_BYTES MIB
#define MIN_RSS_FOR_LISTING (16 * MIB)

/* The entries of /proc/PID/pagemap. */
#define ENTRY_PRESENT ((uint64_t)1 << 63)
#define ENTRY_SWAPPED ((uint64_t)1 << 62)
#define ENTRY_BACKED ((uint64_t)1 << 61)
#define ENTRY_FRAME (((uint64_t)1 << 55) - 1)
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

struct scanner {
	int pagemap;
	bool has_swap;
	uint64_t at; /* all below it has been visited */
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
		.end = MIN(end, USER_SPACE_END),
		.runs = (uintptr_t)runs,
		.run_room = RUNS_PER_SCAN,
		.max_pages = PAGES_PER_SCAN,
		.inverted = IS_ZERO_PAGE,
		.required = IS_ZERO_PAGE,
		/* Guard pages look swapped out too, so this is asked only where it can matter. */
		.any_of = IS_PRESENT | (scanner->has_swap ? IS_SWAPPED : 0),
		.returned = IS_PRESENT | (mapping ? 0 : IS_BACKED),
	};

	while (!scanner->error && (request.start = scanner->at) < request.end) {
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
static void scan_if_uniform(void *context, const struct mapping *mapping)
{
	if (mapping->end - mapping->start < MIN_UNIFORM_BYTES ||
	    (mapping->inode && !mapping->shared))
		return;
	scan_up_to(context, mapping->start, NULL);
	scan_up_to(context, mapping->end, mapping);
}

bool resident_runs(const struct process *process, run_visitor *visit, void *context)
{
	SCOPED_FILE FILE *pagemap = process_open_file(process, "pagemap");
	struct process_status status;

	if (!pagemap || !process_read_status(process, &status))
		return false;
	/* A scan cannot tell hugetlb pages, which RSS leaves out, from transparent huge ones. */
	if (status.hugetlb_bytes || !can_scan(fileno(pagemap)))
		return resident_runs_by_reading(process, visit, context);

	struct scanner scanner = { fileno(pagemap), status.size.swap_bytes, .visit = visit,
				   .context = context };

	if (status.size.rss_bytes >= MIN_RSS_FOR_LISTING)
		maps_visit(process, scan_if_uniform, &scanner);
	scan_up_to(&scanner, USER_SPACE_END, NULL);
	return !scanner.error;
}

struct reader {
	int pagemap;
	uint64_t zero_frame;
	uint64_t *entries;
	run_visitor *visit;
	void *context;
};

/* Memory that was read and never written is present, on a page that RSS leaves out. */
static uint64_t find_zero_frame(void)
{
	SCOPED_FILE FILE *pagemap = fopen("/proc/self/pagemap", "re");
	volatile char *page = mmap(NULL, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint64_t entry = 0;

	if (page == MAP_FAILED)
		return 0;
	if (!pagemap || *page ||
	    pread(fileno(pagemap), &entry, sizeof(entry),
		  (off_t)((uintptr_t)page / PAGE_BYTES * sizeof(entry))) < 0)
		entry = 0;
	munmap((void *)page, PAGE_BYTES);
	return entry & ENTRY_FRAME;
}

static bool is_in_use(const struct reader *reader, uint64_t entry)
{
	if (!(entry & ENTRY_PRESENT))
		return entry & ENTRY_SWAPPED;
	return !reader->zero_frame || (entry & ENTRY_FRAME) != reader->zero_frame;
}

/* What smaps says that a mapping has. */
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
		size_t count = MIN((use.end - at) / PAGE_BYTES, ENTRIES_PER_READ);
		ssize_t bytes = pread(reader->pagemap, reader->entries, count * sizeof(uint64_t),
				      (off_t)(at / PAGE_BYTES * sizeof(uint64_t)));

		if (bytes != (ssize_t)(count * sizeof(uint64_t)))
			return;
		for (size_t i = 0; i < count; i++, at += PAGE_BYTES) {
			uint64_t entry = reader->entries[i];
			uint64_t *left = entry & ENTRY_PRESENT ? &use.resident : &use.swapped;

			if (!*left || !is_in_use(reader, entry))
				continue;
			/* Older kernels do not mark a huge page as backed. */
			reader->visit(reader->context, at, at + PAGE_BYTES,
				      state_of(entry & ENTRY_PRESENT,
					       entry & ENTRY_BACKED || !use.anonymous));
			*left -= PAGE_BYTES;
		}
	}
}

static uint64_t size_on(const char *line)
{
	return strtoull(strchr(line, ':') + 1, NULL, 10) * KIB;
}

bool resident_runs_by_reading(const struct process *process, run_visitor *visit, void *context)
{
	SCOPED_FILE FILE *pagemap = process_open_file(process, "pagemap");
	SCOPED_FILE FILE *smaps = process_open_file(process, "smaps");

	if (!pagemap || !smaps)
		return false;

	SCOPED uint64_t *entries = NEW_ARRAY(uint64_t, ENTRIES_PER_READ);
	struct reader reader = { fileno(pagemap), find_zero_frame(), entries, visit, context };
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
