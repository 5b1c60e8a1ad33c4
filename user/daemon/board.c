#include "user/daemon/board.h"

#include "user/base/memory.h"

const char *probe_state_word(enum probe_state state)
{
#define PROBE_STATE_WORD(name, word) word,
	static const char *const words[] = { PROBE_STATES(PROBE_STATE_WORD) };

	return words[state];
}

int standing_compare(const struct standing *left, const struct standing *right)
{
	return COMPARE(right->growing, left->growing) ?:
	       COMPARE(probes_are_on(right->probes), probes_are_on(left->probes)) ?:
	       COMPARE(right->anonymous_bytes, left->anonymous_bytes) ?:
	       COMPARE(left->pid, right->pid);
}

static int by_pid(const void *left, const void *right)
{
	return COMPARE(((const struct standing *)left)->pid, ((const struct standing *)right)->pid);
}

struct standing standings_find(const struct standings *standings, int pid)
{
	struct standing key = { .pid = pid };
	const struct standing *found =
		standings->count
			? bsearch(&key, standings->all, standings->count, sizeof(key), by_pid)
			: NULL;

	return found ? *found : key;
}

void board_deinit(struct board *board)
{
	free(board->standings.all);
}

void board_post(struct board *board, struct standings standings)
{
	pthread_mutex_lock(&board->lock);
	free(board->standings.all);
	board->standings = standings;
	pthread_mutex_unlock(&board->lock);
}

struct standings board_read(struct board *board)
{
	pthread_mutex_lock(&board->lock);

	struct standings copy = board->standings;
	size_t size = copy.count * sizeof(*copy.all);

	copy.all = copy.count ? xmemdup(copy.all, size, size) : NULL;
	pthread_mutex_unlock(&board->lock);
	SORT(copy.all, copy.count, by_pid);
	return copy;
}
