/* The messages that other threads send to the ingest thread, and its replies.
 *
 * The ingest thread owns the profile, and these messages are the only way to change or read it. A
 * message is handled after every event that had been recorded when it was sent, and the sender
 * waits for the reply. So a message may point to the sender's memory, and the ingest thread keeps
 * no such pointer unless the comment on the message says so. No reply points into the profile. The
 * only objects that both sides keep are modules, which any thread may read. An image is one program
 * in a process, from one exec to the next. Times are in nanoseconds, by now(). */
#pragma once

#include "user/capture/prices.h"
#include "user/ingest/announcements.h"
#include "user/process/descendants.h"
#include "user/process/maps.h"
#include "user/profile/profile.h"

/* How a process's heap is traced. */
struct heap_choice {
	bool wanted; /* false if the heap is not traced at all */
	bool gated;  /* through the code that --fast puts into it, and not by uprobes alone */
	uint64_t sample_bytes; /* the mean bytes allocated between samples; 0 for every block */
};

/* What a process was doing when it became a target. */
enum arrival {
	ARRIVAL_RUNNING,
	ARRIVAL_EXEC, /* it is held, and has just started its program */
	ARRIVAL_FORK, /* it is held, and has just been forked */
};

/* What the events have shown of a process so far. This is the reply to every message about a single
 * process. */
struct recorded_state {
	uint32_t slot;	/* its index in BPF's table of processes, by which messages name it */
	unsigned image; /* the count of its execs */
	char name[THREAD_NAME_SIZE];
	char allocators[ALLOCATOR_NAMES_SIZE]; /* those that are probed; empty if none is */
	struct ending ending;		       /* END_NOT_YET while it runs */
	bool anchor_gone; /* the thread that its probes are tied to has exited */
};

/* The files of code that a process has mapped. MESSAGE_LIST_CODE leaves this struct unchanged if
 * the process has ended. */
struct loaded_code {
	struct mapped_module *modules; /* to be freed */
	size_t count;
	unsigned image;
	size_t changes;	  /* a count that goes up whenever a module may have come or gone */
	bool anchor_gone; /* since the last such list */
	/* False just after an exec, when a missing file may only not have been mapped again yet. */
	bool is_complete;
};

/* The size of a process, as the sender has read it from /proc. */
struct size_sample {
	struct process_size size;
	uint64_t time;		     /* when the reading began */
	struct recorded_state state; /* the sender gives the slot, and the reply the rest */
};

/* What has happened that the control thread may have to act on. */
struct changes {
	/* The processes that have loaded or unloaded code, run another program, lost the thread
	 * that their probes are tied to, or ended. The receiver frees the array. */
	struct recorded_state *processes;
	size_t count;
	struct announcements announcements; /* less the victims that are being recorded */
};

enum message_type {
	/* Starts recording `add.process`, in a slot that the reply gives. One must be free. The
	 * sender keeps the process's descriptors open until it has sent MESSAGE_REMOVE. */
	MESSAGE_ADD,

	/* These are about the process in `slot`. */
	MESSAGE_QUERY,	      /* changes nothing */
	MESSAGE_LIST_CODE,    /* fills in `code` */
	MESSAGE_REREAD_CODE,  /* we have mapped code into it, of which no event tells */
	MESSAGE_PROBED,	      /* `probed` says what has been probed */
	MESSAGE_COVERAGE_GAP, /* some calls to its allocator may pass no probe */
	MESSAGE_LOST_EVENTS,  /* at least `count` heap events never reached the ring */
	MESSAGE_START_HEAP,   /* its heap view starts afresh, traced as `heap` says */
	MESSAGE_FREEZE_HEAP,  /* its probes are coming off, and its heap view stays as it is */
	/* If `has_ended` is set and no record of the exit has come, notes that the process ended
	 * for an unknown reason. */
	MESSAGE_SETTLE_END,
	MESSAGE_REMOVE, /* frees the slot, and the last image too unless `keeps_image` */

	/* These are about the run as a whole. */
	MESSAGE_BEGIN,	      /* starts the reports' clock, and takes over `begin.descendants` */
	MESSAGE_STOP,	      /* stops that clock */
	MESSAGE_SIZES,	      /* notes `sizes`, and fills in the state in each */
	MESSAGE_TAKE_CHANGES, /* fills in `changes` with those since the last such message */
	MESSAGE_LEFT_OUT,     /* a process is not traced, as no slot is free */
	MESSAGE_UNIT_FOUND,   /* some module has the function of --per */
	MESSAGE_FORGET,	      /* drops the images that ended before `time` */

	/* These are sent only from within user/ingest, as steps of the functions in ingest.h. */
	MESSAGE_BEGIN_SCAN,
	MESSAGE_FINISH_SCAN,
	MESSAGE_BEGIN_CHECK,
	MESSAGE_NARROW_CHECK,
	MESSAGE_RESOLVE_CHECKS,
	MESSAGE_COPY_PROFILE,
	MESSAGE_BORROW,
	MESSAGE_CLOSE_FILES,
	MESSAGE_QUIT,
};

struct message {
	enum message_type type;
	uint32_t slot;
	union {
		struct {
			struct process process;
			enum arrival arrival;
			struct heap_choice heap;
		} add;
		struct {
			struct module *allocator; /* NULL if the attempt has probed none */
			/* When the probes were placed; 0 if the process was held meanwhile, so that
			 * no call was missed. */
			uint64_t since;
			enum backend backend; /* of all of the process's probes */
		} probed;
		struct {
			struct prices prices;
			/* The descendants of the processes that the user named, if their children
			 * are not traced. */
			struct descendants descendants;
			bool omits_children;
		} begin;
		struct {
			struct size_sample *all;
			size_t count;
		} sizes;
		struct loaded_code *code;
		struct changes *changes;
		struct heap_choice heap;
		bool has_ended, keeps_image;
		uint64_t count, time;
		struct scan_request *scan;
		struct region_check *check;
		struct region_checks *checks;
		struct profile_copy *copy;
		struct loan *loan;
		bool *needed_modules;
	};
};
