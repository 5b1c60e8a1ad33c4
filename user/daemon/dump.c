#include "user/daemon/dump.h"

#include "user/base/temp_output.h"
#include "user/report/ranking.h"

/* The thread that waits is the one that saves profiles. */
#define TIMEOUT_MILLISECONDS 1000

static void write_process(struct ingest *ingest, int pid, const struct dump_style *style,
			  FILE *stream)
{
	SCOPED_SELECTION struct selection *selection = selection_create(ingest_snapshot(
		ingest, false, (struct scope){ .ended_since = ONLY_LIVING, .pid = pid }));

	if (!selection->image_count)
		return;
	selection_rank(selection, style->sort, false);
	selection_keep_top(selection, style->top, false);
	ingest_name(ingest, selection);
	style->format->write(stream, selection, &style->style);
}

void dump_top(struct shared_state *shared, const struct dump_style *style)
{
	struct process_states states = stats_copy_states(&shared->stats);
	SCOPED struct process_state *all = states.all;
	SCOPED_FILE FILE *temp = temp_output_open(shared->store.directory);

	SORT(all, states.count, process_state_compare);
	for (size_t i = 0; temp && i < MIN(states.count, style->top ?: SIZE_MAX); i++)
		write_process(shared->ingest, all[i].pid, style, temp);
	if (temp_output_finish(temp) < 0)
		message_warn(error_from_errno("Free some space in the state directory.",
					      "cannot write the report"));
	else if (!temp_output_send(temp, STDOUT_FILENO, TIMEOUT_MILLISECONDS))
		message_warn(error_new("Keep standard output read, or set interval to 0.",
				       "a report was cut short, as its reader did not take it"));
}
