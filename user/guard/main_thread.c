#include "user/guard/main_thread.h"

#include "user/guard/cleanup.h"
#include "user/guard/holds.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* Cleanup passes take at most a fifth of the time, however many children there are. */
#define REST_PER_WORK 4

/* A process tree that keeps forking could keep the last cleanup passes going for ever. */
#define MAX_LAST_PASSES 16

/* How long a fork that has copied a gate may take to be announced. */
#define FORKING_TIME (20 * MILLISECOND)

/* How long the kernel may take to close the probes of an allocbpf that was killed. */
#define DYING_MILLISECONDS (60 * 1000)

enum { ORDERS_FD = 3, NOTICES_FD };

struct main_thread {
	struct service service;
	struct cleanup cleanup;
	struct error *failure; /* of starting */
	bool has_orders;       /* false once allocbpf has ended */
	bool was_dismissed;    /* allocbpf has taken all its probes off, and waits for our end */
};

static bool receive(struct main_thread *self, void *bytes, size_t size)
{
	self->has_orders = self->has_orders &&
			   (!size || TEMP_FAILURE_RETRY(recv(ORDERS_FD, bytes, size,
							     MSG_WAITALL)) == (ssize_t)size);
	return self->has_orders;
}

/* A slot only ever grows, so BPF may read it meanwhile. */
static void publish_file(struct guard_state *state, const struct guarded_file *file)
{
	struct probed_part *slot = &state->probed_parts[probed_part_slot(file->size)];

	slot->start =
		slot->size ? MIN(slot->start, (__u64)file->changed.start) : file->changed.start;
	slot->end = MAX(slot->end, (__u64)file->changed.end);
	slot->size = slot->size && slot->size != file->size ? ANY_SIZE : file->size;
}

static struct error *watch(struct service *service, const struct order *order,
			   const struct signature *signatures)
{
	const struct guarded_process *process = &order->process;
	struct error *error = guard_programs_attach(service->programs);

	if (error)
		return error;

	struct process_tree *tree = process_trees_add(&service->trees, process->tree, process->pid);
	struct patched_process patched = { .born = now(),
					   .tree = tree->number,
					   .state = PATCHED_TARGET,
					   .follows_forks = !process->children_need_probes };
	struct repair repair;

	tree->is_gated |= process->is_gated;
	publish_file(service->state, &order->file);
	process_trees_note_file(&service->trees, tree, &order->file, signatures,
				order->signature_count);
	/* The target may later move the file's code away, and it is then too late to see it mapped.
	 */
	if (tree->pid != ALL_PROCESSES && repair_begin(&repair, tree, tree->pid, 0)) {
		mutable_code_look_for(&service->mutable_code, tree, &repair.process,
				      (struct span){ 0 });
		repair_end(&repair);
	}
	patched.is_gated = tree->is_gated;
	process_tree_fill_spans(tree, &patched);
	if (patched_put(service->programs, process->pid, &patched))
		return NULL;
	return error_new("Trace fewer processes at once.",
			 "cannot probe pid %d: the guard has no room for it", process->pid);
}

static void take_watch_order(struct main_thread *self, const struct order *order)
{
	SCOPED struct signature *signatures = NEW_ARRAY(struct signature, order->signature_count);

	if (!receive(self, signatures, order->signature_count * sizeof(*signatures)))
		return;

	struct notice answer = notice_of_error(
		self->failure ? error_new(self->failure->remedy, "%s", self->failure->cause)
			      : watch(&self->service, order, signatures));

	send(ORDERS_FD, &answer, sizeof(answer), MSG_NOSIGNAL);
}

static void take_catch_up_order(const struct main_thread *self)
{
	if (!self->failure)
		holds_await_answers(&self->service);
	send(ORDERS_FD, &(struct notice){ .kind = NOTICE_FINE }, sizeof(struct notice),
	     MSG_NOSIGNAL);
}

static void take_order(struct main_thread *self)
{
	struct order order;

	if (!receive(self, &order, sizeof(order)))
		return;

	struct process_tree *tree = process_trees_find(&self->service.trees, order.process.tree);

	self->was_dismissed = order.kind == ORDER_FINISH;
	self->has_orders = !self->was_dismissed;
	if (order.kind == ORDER_WATCH)
		take_watch_order(self, &order);
	else if (order.kind == ORDER_CATCH_UP)
		take_catch_up_order(self);
	else if (order.kind == ORDER_RETIRE && tree)
		cleanup_retire(&self->cleanup, tree);
	for (size_t i = 0; order.kind == ORDER_UNPROBED && tree && i < tree->file_count; i++)
		if (tree->files[i].identity.inode == order.file.inode)
			tree->files[i].has_uprobes = false;
}

static bool await_order(const struct main_thread *self, int milliseconds)
{
	return self->has_orders &&
	       poll(&(struct pollfd){ ORDERS_FD, POLLIN, 0 }, 1, milliseconds) > 0;
}

static void between_processes(void *context)
{
	struct main_thread *self = context;

	while (await_order(self, 0))
		take_order(self);
	if (!self->has_orders)
		notice_send(NOTICES_FD, &(struct notice){ .kind = NOTICE_FINE });
}

/* Without a process tree, the programs are detached, and so cost the machine nothing. */
static void serve_orders(struct main_thread *self)
{
	uint64_t next_pass = 0;
	bool has_debugged = false;

	while (self->has_orders) {
		uint64_t time = now();
		bool is_idle = !self->service.trees.first && !has_debugged;

		if (is_idle || time < next_pass) {
			if (await_order(self,
					is_idle ? -1 : (int)howmany(next_pass - time, MILLISECOND)))
				take_order(self);
			continue;
		}

		uint64_t cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID);

		cleanup_run_pass(&self->cleanup);
		mutable_code_review(&self->service.mutable_code, &self->service.trees);
		has_debugged = debugged_review(&self->service.debugged);
		cpu_time = clock_read(CLOCK_THREAD_CPUTIME_ID) - cpu_time;
		next_pass = now() + MAX(PASS_INTERVAL, REST_PER_WORK * cpu_time);
		if (!self->service.trees.first) {
			guard_programs_detach(self->service.programs);
			memset(self->service.state->probed_parts, 0,
			       sizeof(self->service.state->probed_parts));
		}
	}
}

static void run_last_passes(struct main_thread *self)
{
	struct process_trees *trees = &self->service.trees;
	bool has_gates = false;

	for (struct process_tree *tree = trees->first; tree; tree = tree->next) {
		has_gates |= tree->is_gated;
		cleanup_retire(&self->cleanup, tree);
	}
	self->cleanup.is_last = true;
	for (int i = 0; i < MAX_LAST_PASSES && trees->first; i++) {
		if (has_gates && !i)
			usleep(FORKING_TIME / 1000);
		cleanup_run_pass(&self->cleanup);
	}
	holds_finish(&self->service);
}

static void await_debuggers(struct service *service)
{
	if (!debugged_review(&service->debugged))
		return;
	guard_programs_detach(service->programs);
	dup2(STDOUT_FILENO, STDERR_FILENO);
	notice_send(NOTICES_FD, &(struct notice){ .kind = NOTICE_STAYING });
	while (debugged_review(&service->debugged))
		usleep(PASS_INTERVAL / 1000);
}

/* It must not keep allocbpf's output open, nor get the signals that are meant for allocbpf. */
static void detach_from_owner(int orders, int notices, bool verbose)
{
	int high_orders = fcntl(orders, F_DUPFD, NOTICES_FD + 1);
	int high_notices = fcntl(notices, F_DUPFD, NOTICES_FD + 1);
	int nowhere = open("/dev/null", O_RDWR);
	sigset_t all;

	for (int fd = 0; fd <= STDERR_FILENO - verbose; fd++)
		dup2(nowhere, fd);
	dup2(high_orders, ORDERS_FD);
	dup2(high_notices, NOTICES_FD);
	close_range(NOTICES_FD + 1, ~0U, 0);
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, "allocbpf-guard");
}

void guard_serve(pid_t owner, int orders, int notices, bool verbose)
{
	struct main_thread self = {
		.service = { .trees.lock = PTHREAD_RWLOCK_INITIALIZER,
			     .debugged.lock = PTHREAD_MUTEX_INITIALIZER,
			     .mutable_code.lock = PTHREAD_MUTEX_INITIALIZER,
			     .notices = NOTICES_FD },
		.cleanup = { &self.service, .pause = between_processes, .context = &self },
		.has_orders = true,
	};

	detach_from_owner(orders, notices, verbose);
	mallopt(M_ARENA_MAX, 2);

	struct pollfd owners_end = { (int)syscall(SYS_pidfd_open, owner, 0), POLLIN, 0 };

	self.failure = guard_programs_load(verbose, &self.service.programs);
	if (!self.failure) {
		self.service.state = guard_programs_state(self.service.programs);
		self.service.mutable_code.programs = self.service.programs;
		self.service.state->owner = owner;
		self.service.state->self = getpid();
		self.failure = holds_start(&self.service);
	}
	serve_orders(&self);
	/* When allocbpf is killed, its socket closes before the kernel has taken its probes off. */
	if (!self.was_dismissed && getppid() == owner)
		poll(&owners_end, 1, DYING_MILLISECONDS);
	if (!self.failure)
		run_last_passes(&self);
	await_debuggers(&self.service);
	_exit(0);
}
