/* Reconciling a process's regions with the kernel's own list of its mappings.
 *
 * Some changes come with no record: a stack grows down, a driver maps memory in an ioctl, another
 * process shares the address space, or the ring was full. The list is read while the process runs,
 * so it may differ from the regions merely because a record is on its way. A check therefore keeps
 * a set of unconfirmed ranges, from which each record that arrives removes its own, and has three
 * steps:
 *
 *   reconcile_begin()   All addresses are unconfirmed. The caller then reads the list.
 *   reconcile_narrow()  Only those where the list differs still are. The caller then waits for the
 *                       records that are on their way.
 *   reconcile_finish()  Wherever an address is still unconfirmed, the list is taken to be right. */
#pragma once

#include "user/profile/regions.h"

/* The kernel's mappings, in address order. */
struct mapping_list {
	struct listed_mapping {
		uint64_t start, end;
		enum memory_kind kind;
		/* The check skips this mapping, as it does the pages that the kernel maps for
		 * uprobes. */
		bool is_exempt;
		char *path; /* or NULL */
	} * mappings;
	size_t count;
};

void mapping_list_deinit(struct mapping_list *listing);

void reconcile_begin(struct regions *regions);

/* Returns whether any range is still unconfirmed. */
bool reconcile_narrow(struct regions *regions, const struct mapping_list *listing);

/* Corrects the regions from LISTING. The growth of a thread's stack is charged to the call stack
 * that mapped it. Any other new memory is charged to a row without frames. */
void reconcile_finish(struct regions *regions, const struct mapping_list *listing, uint64_t time);

/* Ends a check with nothing changed. */
void reconcile_cancel(struct regions *regions);
