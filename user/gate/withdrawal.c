#include "user/gate/withdrawal.h"

#include "user/gate/pause.h"
#include "user/gate/refusal.h"
#include "user/gate/stragglers.h"

struct withdrawal {
	const struct process *process;
	int memory;
	const struct survey *survey;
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

	if (error || !withdrawal->hop_count ||
	    stragglers_may_use(&withdrawal->stragglers, withdrawal->process, withdrawal->memory,
			       withdrawal->hops, withdrawal->hop_count))
		return error;
	return withdraw(withdrawal, PATCHES_IN_PADDING);
}

struct error *withdrawal_run(const struct process *process, int memory, const struct survey *survey)
{
	SCOPED uint64_t *sites = NULL, *hops = NULL;
	size_t hop_count = survey_find_patches(survey, memory, PATCHES_IN_PADDING, &hops);
	struct withdrawal withdrawal = { process, memory, survey, hops, hop_count, { 0 } };

	if (!hop_count && !survey_find_patches(survey, memory, PATCHES_AT_SITES, &sites))
		return NULL;
	stragglers_init(&withdrawal.stragglers, process);

	struct error *error = pause_run(process, withdraw_all, &withdrawal);

	stragglers_deinit(&withdrawal.stragglers);
	return error;
}
