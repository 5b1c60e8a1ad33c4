/* The fields that a record of saved.proto and the snapshot's own struct have under the same name.
 *
 * Each macro gives the initialisers that copy them from FROM, which may point to either side. The
 * writer and the reader use the same list, so a field that is added here is both saved and read
 * back. Fields that need converting or checking are in write.c and read.c. */
#pragma once

#define SAME(from, field) .field = (from)->field

#define PROFILE_FIELDS(from)                                                            \
	SAME(from, final), SAME(from, wall_time), SAME(from, began), SAME(from, taken), \
		SAME(from, min_age), SAME(from, sample_rate), SAME(from, timed),        \
		SAME(from, sizes_limited), SAME(from, ranks_processes)

#define COST_FIELDS(from)                                                                     \
	SAME(from, live_bytes), SAME(from, live_count), SAME(from, total_bytes),              \
		SAME(from, total_count), SAME(from, peak_bytes), SAME(from, temporary_count), \
		SAME(from, time_samples), SAME(from, live_variance), SAME(from, total_variance)

#define ACCOUNT_FIELDS(from)                                                              \
	SAME(from, heap), SAME(from, allocator), SAME(from, mappings), SAME(from, files), \
		SAME(from, unexplained), SAME(from, older_blocks), SAME(from, age)

#define IMAGE_FIELDS(from)                                                                         \
	SAME(from, serial), SAME(from, pid), SAME(from, number), SAME(from, from_start),           \
		SAME(from, gated), SAME(from, sample_bytes), SAME(from, began), SAME(from, ended), \
		SAME(from, probes_off), SAME(from, probed_earlier), SAME(from, untraced),          \
		SAME(from, units), SAME(from, time_samples), SAME(from, probe_time)

#define VIEW_FIELDS(from)                                                                   \
	SAME(from, rate), SAME(from, resident_rate), SAME(from, has_resident_rates),        \
		SAME(from, peak_time), SAME(from, older_at_peak), SAME(from, whole_bytes),  \
		SAME(from, runtime), SAME(from, runtime_bytes), SAME(from, resident_bytes), \
		SAME(from, swapped_bytes)
