#include "user/profile/cost.h"

#define LOSS_KIND(name, key, accuracy, words) [name] = { key, accuracy, words },
const struct loss_kind loss_kinds[LOSS_COUNT] = { LOSSES(LOSS_KIND) };

void losses_add(struct losses *sum, const struct losses *part)
{
	for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
		sum->counts[loss] += part->counts[loss];
}

enum accuracy losses_accuracy(const struct losses *losses)
{
	enum accuracy worst = ACCURACY_EXACT;

	for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
		if (losses->counts[loss] && loss_kinds[loss].accuracy > worst)
			worst = loss_kinds[loss].accuracy;
	return worst;
}

const char *accuracy_name(enum accuracy accuracy)
{
	static const char *const names[] = { "exact", "sampled", "lossy" };

	return names[accuracy];
}
