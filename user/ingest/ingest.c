#include "user/ingest/ingest.h"

#include "user/base/threads.h"
#include "user/ingest/page_scan.h"
#include "user/ingest/snapshots.h"
#include "user/ingest/thread.h"

struct ingest {
	struct ingest_options options;
	pthread_t thread;
	struct recorder recorder; /* that thread's */
	struct mailbox mailbox;
	struct snapshots snapshots;
	uint64_t scans_paid_at; /* the control thread's */
};

static void *run(void *context)
{
	struct ingest *ingest = context;

	ingest_thread_run(&ingest->recorder, &ingest->mailbox);
	return NULL;
}

struct error *ingest_start(const struct ingest_options *options, struct ingest **out)
{
	struct ingest *ingest = NEW(struct ingest);

	ingest->options = *options;
	recorder_init(&ingest->recorder, options);
	mailbox_init(&ingest->mailbox, capture_ring(options->capture));
	ingest->snapshots = (struct snapshots){
		.options = &ingest->options,
		.mailbox = &ingest->mailbox,
		.modules = ingest->recorder.modules,
		.total = &ingest->recorder.profile->total,
		.one_check = PTHREAD_MUTEX_INITIALIZER,
		.one_scan = PTHREAD_MUTEX_INITIALIZER,
	};
	sem_init(&ingest->snapshots.room, 0, 1);

	struct error *error = thread_start(&ingest->thread, "allocbpf-ingest", run, ingest);

	if (error) {
		recorder_deinit(&ingest->recorder);
		free(ingest);
		return error;
	}
	*out = ingest;
	return NULL;
}

void ingest_destroy(struct ingest *ingest)
{
	if (!ingest)
		return;
	ingest_send(ingest, (struct message){ .type = MESSAGE_QUIT });
	pthread_join(ingest->thread, NULL);
	recorder_deinit(&ingest->recorder);
	free(ingest);
}

struct recorded_state ingest_send(struct ingest *ingest, struct message message)
{
	return mailbox_send(&ingest->mailbox, message);
}

int ingest_fd(const struct ingest *ingest)
{
	return ingest->recorder.changed;
}

struct snapshot *ingest_snapshot(struct ingest *ingest, bool final, struct scope scope)
{
	return snapshots_take(&ingest->snapshots, final, scope);
}

void ingest_name(struct ingest *ingest, struct selection *selection)
{
	snapshots_name(&ingest->snapshots, selection);
}

void ingest_check_regions(struct ingest *ingest)
{
	snapshots_check_regions(&ingest->snapshots, 0);
}

void ingest_start_account(struct ingest *ingest, uint32_t slot, int pid)
{
	page_scan_start_account(&ingest->mailbox, slot, pid);
}

void ingest_scan_at_exit(struct ingest *ingest, int pid)
{
	if (pthread_mutex_trylock(&ingest->snapshots.one_scan))
		return;
	page_scan_at_exit(&ingest->mailbox, pid);
	pthread_mutex_unlock(&ingest->snapshots.one_scan);
}

void ingest_refresh_scans(struct ingest *ingest, size_t most)
{
	if (pthread_mutex_trylock(&ingest->snapshots.one_scan))
		return;
	page_scan_refresh(&ingest->mailbox, most, &ingest->scans_paid_at);
	pthread_mutex_unlock(&ingest->snapshots.one_scan);
}

bool ingest_close_files(struct ingest *ingest, bool *needed)
{
	/* A snapshot has frames too. */
	if (sem_trywait(&ingest->snapshots.room))
		return false;
	ingest_send(ingest, (struct message){ MESSAGE_CLOSE_FILES, .needed_modules = needed });
	symbolizer_keep(ingest->options.symbolizer, needed);
	sem_post(&ingest->snapshots.room);
	return true;
}
