#include "user/gate/withdrawal.h"

#include "user/gate/hold.h"
#include "user/gate/lasting.h"
#include "user/gate/pause.h"
#include "user/gate/refusal.h"
#include "user/gate/stragglers.h"
#include "user/gate/thread.h"

/* A busy thread is often caught in a gate, and has left it by the second pause. */
#define ROUNDS 2

struct withdrawal {
	const struct process *process;
	struct memory *memory;
	const struct survey *survey;
	struct lasting lasting;
	uint64_t *hops;
	size_t hop_count;
	struct stragglers stragglers;
};

static struct error *withdraw(const struct withdrawal *withdrawal, enum patch_kind kind)
{
	for (size_t i = 0; i < withdrawal->survey->count; i++) {
		const struct gate *gate = &withdrawal->survey->gates[i];

		if (gate->has_allocator &&
		    !patches_withdraw(withdrawal->memory, gate->header, kind))
			return cannot_write_code(withdrawal->process);
	}
	return NULL;
}

static struct error *withdraw_all(struct pause *pause, void *context)
{
	const struct withdrawal *withdrawal = context;
	struct error *error = pause_all(pause) ?: withdraw(withdrawal, PATCHES_AT_SITES);

	if (error)
		return error;

	struct still_used used =
		stragglers_find(&withdrawal->stragglers, withdrawal->process, withdrawal->memory,
				withdrawal->survey, withdrawal->hops, withdrawal->hop_count);

	if (!used.gates && lasting_may_undo_edits(&withdrawal->lasting))
		lasting_undo_edits(&withdrawal->lasting, withdrawal->process);
	return used.hops ? NULL : withdraw(withdrawal, PATCHES_IN_PADDING);
}

static struct error *run_round(struct withdrawal withdrawal)
{
	SCOPED uint64_t *sites = NULL, *hops = NULL;

	withdrawal.hop_count = survey_find_patches(withdrawal.survey, withdrawal.memory,
						   PATCHES_IN_PADDING, &hops);
	withdrawal.hops = hops;
	if (!withdrawal.hop_count && !lasting_may_undo_edits(&withdrawal.lasting) &&
	    !survey_find_patches(withdrawal.survey, withdrawal.memory, PATCHES_AT_SITES, &sites))
		return NULL;
	stragglers_init(&withdrawal.stragglers, withdrawal.process);

	struct error *error = pause_run(withdrawal.process, withdraw_all, &withdrawal);

	stragglers_deinit(&withdrawal.stragglers);
	return error;
}

/* A debugger with a breakpoint on a jump has saved the jump's first byte, and will write it back.
 * So the rest of the jump has to stay. */
static struct error *check_debugger(const struct withdrawal *withdrawal)
{
	pid_t tracer = thread_read_status(process_live_thread(withdrawal->process)).tracer;

	for (size_t i = 0; tracer && tracer != gettid() && i < withdrawal->survey->count; i++)
		if (patches_any_covered(withdrawal->memory, withdrawal->survey->gates[i].header))
			return traced_by_another(withdrawal->process, tracer);
	return NULL;
}

struct error *withdrawal_run(const struct process *process, struct memory *memory,
			     const struct survey *survey)
{
	const struct withdrawal withdrawal = { process, memory, survey,
					       .lasting = { .memory = memory,
							    .state = survey_state(survey) } };
	struct error *error = check_debugger(&withdrawal);

	for (int round = 0; round < ROUNDS && !error; round++)
		error = run_round(withdrawal);
	return error;
}
