/* The BPF programs that record events, loaded into the kernel, and the maps that they share with
 * us.
 *
 * A capture follows the life and the mappings of each process that is added to it, through
 * tracepoints. It follows a heap only through the uprobes that are then placed. Each process has a
 * slot, which is its index in the shared tables and in every record about it.
 *
 * Two threads use a capture. The ingest thread adds and removes processes and reads the ring and
 * the caches. The control thread creates it, places probes and asks for announcements. A site is an
 * instruction that gets a uprobe (probes/sites.h). */
#pragma once

#include "user/base/cache.h"
#include "user/capture/ring.h"
#include "user/capture/uprobes.h"
#include "user/process/process.h"

/* The most processes that get uprobes of their own. There is a limit because every hit of a probe
 * visits the links of all the processes that have that probe. */
#define MAX_PROBED_PROCESSES 128

/* The sizes of the BPF maps. All but the counts of walkers and processes are powers of two. */
struct map_sizes {
	uint32_t ring_bytes;
	uint32_t rule_buckets, stack_buckets; /* in the caches of unwinding rules and of stacks */
	/* The entries in the tables of processes, of threads, and of walkers, which are the scratch
	 * memory for stack walks. */
	uint32_t processes, threads, walkers;
	uint32_t kernel_stacks;	  /* entries in the kernel's stack-trace map, for frame pointers */
	uint32_t sampled_buckets; /* in the table of the blocks that were sampled */
};

/* Returns the bytes of memory that maps of these sizes take. */
uint64_t map_sizes_bytes(const struct map_sizes *sizes);

struct capture_options {
	struct map_sizes sizes;
	uint64_t min_size, max_size; /* only blocks within these sizes, in bytes, are traced */
	uint32_t sample_rate;
	bool heap, pages;     /* which views are recorded */
	bool finds_processes; /* targets are found by a match, so there may be thousands */
	/* Whether some process may be sampled on plain uprobes, and whether some may be traced
	 * through a gate, the code that --fast puts into a target. */
	bool samples, gates;
	/* Whether BPF announces the processes that capture_want_name() asks for. */
	bool announces;
	/* Whether the calls of --per's function are counted, and whether the CPU time in allocators
	 * is sampled for --time. */
	bool counts_units, timed;
	bool frame_pointers; /* the kernel walks stacks by frame pointers, and not BPF by rules */
	bool verbose;	     /* libbpf's messages go to standard error */
};

struct capture;

/* Loads the BPF programs, and attaches the tracepoints. No process is traced yet. */
struct error *capture_create(const struct capture_options *options, struct capture **capture);
void capture_destroy(struct capture *capture);

struct ring *capture_ring(const struct capture *capture);

/* BPF's caches, which we fill: from a return address to its unwinding rule, and from the hash of a
 * stack to its handle. */
struct cache capture_rules(const struct capture *capture);
struct cache capture_stack_traces(const struct capture *capture);

/* The entry in SLOT of the table of processes that BPF shares with us. */
volatile struct traced_process *capture_process(const struct capture *capture, uint32_t slot);

/* Starts following the life and mappings of PID in SLOT, which must be free. The generation is a
 * number that changes whenever an address in the process may come to hold other code. */
void capture_add_process(struct capture *capture, uint32_t slot, pid_t pid,
			 uint64_t first_generation);

/* Where BPF looks for the descriptions of the runtimes in a process, indexed by runtime. */
union published_layout *capture_layouts(const struct capture *capture, uint32_t slot);

void capture_remove_process(struct capture *capture, uint32_t slot, pid_t pid);

/* Has BPF announce the processes of this NAME that are not traced: when one has mapped BYTES, and
 * when one is OOM-killed. The empty name stands for all names that have no request of their own,
 * and 0 bytes withdraws the request. */
void capture_want_name(struct capture *capture, const char *name, uint64_t bytes);

/* Empties BPF's table of a process's sampled blocks, once its heap is not traced any more. Removing
 * the process does this too. */
void capture_forget_samples(struct capture *capture, uint32_t slot);

/* The thread that a process's probes are tied to. The kernel ties them to one thread, though all
 * threads hit them. When that thread exits, probes made as perf events stop at once. Those made
 * with uprobe_multi go on until anyone else takes a probe off the same file. */
struct anchor {
	pid_t thread;
	enum backend backend;
	/* Use an allocator's `plain` list of sites, and not its `tuned` one: see
	 * allocators/allocator_probes.h. */
	bool needs_plain_sites;
};

struct error *capture_choose_anchor(const struct capture *capture, const struct process *process,
				    struct anchor *anchor);

/* Returns the anchor for probes that are not tied to any thread, and that every process on the
 * machine hits. */
struct anchor capture_anchor_of_all(const struct capture *capture);

/* Probes the sites of a file in one process. */
struct error *capture_probe(struct capture *capture, struct anchor anchor, int file,
			    const struct probe_site *sites, size_t site_count, struct links *links);

/* Returns the back end (uprobes.h) that is used for a process whose main thread is alive. */
enum backend capture_usual_backend(const struct capture *capture);

/* Moves the tracepoints' links to LINKS, so that the caller can close them along with its own. */
void capture_take_links(struct capture *capture, struct links *links);

/* Reads an entry of the kernel's stack-trace map, and returns its depth. */
size_t capture_kernel_stack(const struct capture *capture, int32_t id,
			    __u64 frames[MAX_KERNEL_FRAMES]);

/* Returns a number that changes whenever any process's count of dropped events does. */
uint64_t capture_drops(const struct capture *capture);

/* How often the kernel has skipped a tracepoint's program because it was already running. */
uint64_t capture_skipped_runs(const struct capture *capture);
