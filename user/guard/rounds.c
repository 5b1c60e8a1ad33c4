#include "user/guard/rounds.h"

#include "user/gate/gates.h"
#include "user/guard/copies.h"
#include "user/guard/originals.h"

#include <sys/file.h>

/* A child that has neither exec'd nor exited by this age is likely to stay. */
#define CLEANING_AGE (200 * MILLISECOND)
#define RETRYING_INTERVAL (3 * SECOND)

#define SEARCHING_TIME SECOND

struct round {
	struct rounds *rounds;
	struct service *service;
	uint64_t data_allowance;
};

static struct error *take_gate_out(const struct process *process)
{
	struct gates *gates = NULL;
	struct error *error = gates_open(process, &gates) ?: gates_lock(gates) ?: gates_restore(gates);

	gates_close(gates);
	return error;
}

static void report_gate_left(const struct round *round, const struct process *process,
			     struct error *error)
{
	if (!round->rounds->is_last || !process_live_thread(process)) {
		error_destroy(error);
		return;
	}

	struct notice notice =
		notice_of_error(error_remedy(error,
					     "It has inherited a gate, which is idle. Take that "
					     "out with `allocbpf restore -p %d`.",
					     process->pid));

	notice_send(round->service->notices, &notice);
}

/* Returns whether it is clean. The kernel takes the breakpoints of a retired family out itself. A
 * process that some allocbpf has claimed is left to that one. */
static bool clean(const struct round *round, struct mending *mending)
{
	const struct family *family = mending->family;

	if (flock(mending->process.directory, LOCK_EX | LOCK_NB))
		return false;
	if (!family->is_retired)
		mend_inherited_breakpoints(mending);
	mend_copies(mending, ALL_ADDRESSES, IN_CODE);

	struct error *error = family->is_gated ? take_gate_out(&mending->process) : NULL;
	bool is_clean = !error;

	if (error)
		report_gate_left(round, &mending->process, error);
	flock(mending->process.directory, LOCK_UN);
	return is_clean;
}

/* After this, nobody will hold the process when it makes a copy executable. */
static void sweep(struct round *round, struct mending *mending)
{
	mend_copies(mending, ALL_ADDRESSES, IN_CODE);
	mending->allowance = round->data_allowance;
	mend_copies_in_data(mending);
	round->data_allowance = mending->allowance;
}

static bool is_unchanged(const struct service *service, pid_t pid, const struct carrier *carrier)
{
	struct carrier current;

	return carriers_get(service->programs, pid, &current) && current.born == carrier->born;
}

/* Returns whether the carrier's changes are out, or it has gone. By the time that its memory is
 * open, it may have exec'd, or its pid may be another's. */
static bool work_on(struct round *round, struct family *family, pid_t pid,
		    const struct carrier *carrier)
{
	struct mending mending;
	bool is_done = true;

	if (pid == ANY_CARRIER || !mending_begin(&mending, family, pid, SEARCHING_TIME))
		return true;
	if (is_unchanged(round->service, pid, carrier)) {
		if (carrier->state == CARRIER_CHILD)
			is_done = clean(round, &mending);
		else
			sweep(round, &mending);
	}
	mending_end(&mending);
	return is_done;
}

/* Moves the carrier on by one state, if it is time. Returns whether a later round has more to do.
 */
static bool advance(struct round *round, struct family *family, pid_t pid, struct carrier *carrier)
{
	struct guard_programs *programs = round->service->programs;
	bool is_last = round->rounds->is_last;

	if (carrier->state == CARRIER_CHILD) {
		if (!is_last && now() < carrier->born + CLEANING_AGE)
			return true;
		if (work_on(round, family, pid, carrier) || is_last)
			carrier->state = CARRIER_CLEANING;
		else
			carrier->born = now() + RETRYING_INTERVAL;
	} else if (carrier->state == CARRIER_CLEANING && !family->is_retired) {
		carrier->state = CARRIER_CLEAN;
	} else if (!family->is_retired) {
		return false;
	} else {
		work_on(round, family, pid, carrier);
		carriers_remove(programs, pid);
		return true;
	}
	carriers_replace(programs, pid, carrier);
	return true;
}

static void report_lost_children(struct rounds *rounds)
{
	uint64_t lost = rounds->service->state->lost_children;

	if (!lost || rounds->lost_children)
		return;
	rounds->lost_children = lost;

	struct notice notice = notice_of_error(error_new(
		"They keep the probes until allocbpf ends, and a gate until `allocbpf restore -p "
		"PID`.",
		"the targets have more than %d descendants, so some are not cleaned of our probes",
		MAX_CARRIERS));

	notice_send(rounds->service->notices, &notice);
}

/* One round can miss a member: one that is forked during it, by another that then exits. */
static void remove_empty_families(struct rounds *rounds)
{
	struct families *families = &rounds->service->families;

	for (struct family *family = families->first, *next; family; family = next) {
		next = family->next;
		rounds->has_work_left |= family->is_retired;
		if (family->is_retired && family->empty_rounds++ == 2)
			families_remove(families, family);
	}
}

void rounds_make_one(struct rounds *rounds)
{
	struct service *service = rounds->service;
	struct round round = { rounds, service, DATA_ALLOWANCE };
	uint64_t forks = service->state->forks;
	SCOPED pid_t *pids = NULL;
	struct carrier carrier;

	if (forks == rounds->forks && !rounds->has_work_left)
		return;
	rounds->forks = forks;
	rounds->has_work_left = false;
	for (size_t i = 0, count = carriers_list(service->programs, &pids); i < count; i++) {
		rounds->pause(rounds->context);
		if (!carriers_get(service->programs, pids[i], &carrier))
			continue;

		struct family *family = families_find(&service->families, carrier.family);

		if (family) {
			family->empty_rounds = 0;
			rounds->has_work_left |= advance(&round, family, pids[i], &carrier);
		} else {
			carriers_remove(service->programs, pids[i]);
		}
	}
	remove_empty_families(rounds);
	report_lost_children(rounds);
}

void rounds_retire(struct rounds *rounds, struct family *family)
{
	struct guard_programs *programs = rounds->service->programs;
	struct carrier carrier;

	family->is_retired = rounds->has_work_left = true;
	for (size_t i = 0; i < family->file_count; i++)
		family->files[i].has_uprobes = false;
	if (!carriers_get(programs, family->pid, &carrier) || carrier.family != family->number)
		return;
	carrier.state = CARRIER_CLEANING;
	carriers_replace(programs, family->pid, &carrier);
}
