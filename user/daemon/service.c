#include "user/daemon/service.h"

#include "user/base/clock.h"
#include "user/base/threads.h"
#include "user/base/units.h"
#include "user/daemon/http.h"
#include "user/daemon/notify.h"
#include "user/daemon/policy.h"

#include <event2/event.h>
#include <sys/signalfd.h>

enum job { JOB_TEND, JOB_SIGNAL, JOB_WATCH, JOB_GLANCE, JOB_DUMP, JOB_SAVE, JOB_COUNT };

struct service {
	const struct config *first; /* which the tracer, the store and the listener point into */
	struct config *reloaded;    /* or NULL */
	struct shared_state shared;
	struct listener listener;
	struct policy policy;
	struct saver *saver;
	struct http *http;
	int signals;
	struct event_base *base;
	struct event *events[JOB_COUNT];
	uint64_t intervals[JOB_COUNT];
};

/* A timer whose interval stays the same runs on, so frequent reloads cannot starve it. */
static void repeat(struct service *service, enum job job, uint64_t interval)
{
	const struct timeval span = { (time_t)(interval / SECOND),
				      (suseconds_t)(interval % SECOND / 1000) };

	if (interval == service->intervals[job])
		return;
	service->intervals[job] = interval;
	if (interval)
		event_add(service->events[job], &span);
	else
		event_del(service->events[job]);
}

static void tick(struct service *service, bool is_glance)
{
	(is_glance ? tracer_glance : tracer_tick)(service->shared.tracer);
	policy_decide(&service->policy, now());
	message_catch_up();
	repeat(service, JOB_GLANCE,
	       service->policy.watches_closely && service->intervals[JOB_WATCH] > GLANCE_INTERVAL
		       ? GLANCE_INTERVAL
		       : 0);
}

static void configure(struct service *service, const struct config *config)
{
	const struct options *options = &config->options;

	policy_configure(&service->policy, config);
	saver_configure(service->saver, options);
	http_configure(service->http, config);
	tracer_limit_overhead(service->shared.tracer, options->max_overhead);
	repeat(service, JOB_WATCH, options->daemon.watch_interval);
	repeat(service, JOB_DUMP, options->interval);
	repeat(service, JOB_SAVE, options->daemon.save_interval);
}

static void reload(struct service *service)
{
	struct config *config = NULL;
	struct error *error = config_load(service->first->options.words, &config)
				      ?: config_check_exposure(config, &service->listener.address);

	service->shared.stats.reload_failed = error;
	if (error) {
		message_warn(error);
		log_line("not reloaded: the running configuration stays");
		config_destroy(config);
		return;
	}

	SCOPED char *keys = config_restart_keys(service->first, config);

	configure(service, config);
	config_destroy(service->reloaded);
	service->reloaded = config;
	if (keys)
		log_line("these have changed, but need a restart: %s", keys);
	log_line("reloaded %s", config->path ?: "the defaults, as there is no " USUAL_CONFIG);
}

static void on_signal(evutil_socket_t fd, short events, void *context)
{
	struct service *service = context;
	struct signalfd_siginfo info;

	if (read(fd, &info, sizeof(info)) != sizeof(info))
		return;
	if (info.ssi_signo == SIGHUP) {
		notify_reloading();
		reload(service);
		notify_manager("READY=1");
	} else if (info.ssi_signo == SIGUSR1) {
		saver_dump(service->saver);
	} else if (info.ssi_signo != SIGCHLD) {
		event_base_loopbreak(service->base);
	}
}

static void on_tend(evutil_socket_t fd, short events, void *service)
{
	if (tracer_tend(((struct service *)service)->shared.tracer))
		tick(service, true);
}

static void on_watch(evutil_socket_t fd, short events, void *service)
{
	tracer_discover(((struct service *)service)->shared.tracer, true);
	tick(service, false);
}

static void on_glance(evutil_socket_t fd, short events, void *service)
{
	tick(service, true);
}

static void on_dump(evutil_socket_t fd, short events, void *service)
{
	saver_dump(((struct service *)service)->saver);
}

static void on_save(evutil_socket_t fd, short events, void *service)
{
	policy_save_suspects(&((struct service *)service)->policy, OCCASION_PERIODIC);
}

static struct error *create_events(struct service *service)
{
	const struct {
		event_callback_fn run;
		int fd;
	} jobs[JOB_COUNT] = {
		[JOB_TEND] = { on_tend, tracer_fd(service->shared.tracer) },
		[JOB_SIGNAL] = { on_signal, service->signals },
		[JOB_WATCH] = { on_watch, -1 },
		[JOB_GLANCE] = { on_glance, -1 },
		[JOB_DUMP] = { on_dump, -1 },
		[JOB_SAVE] = { on_save, -1 },
	};
	bool works = service->signals >= 0 && (service->base = event_base_new());

	for (enum job job = 0; works && job < JOB_COUNT; job++) {
		bool is_timer = jobs[job].fd < 0;

		service->events[job] = event_new(service->base, jobs[job].fd,
						 is_timer ? EV_PERSIST : EV_PERSIST | EV_READ,
						 jobs[job].run, service);
		works = service->events[job] &&
			(is_timer || !event_add(service->events[job], NULL));
	}
	return works ? NULL
		     : error_from_errno("Raise the limit on open files (ulimit -n).",
					"cannot wait for events");
}

static struct error *set_up(struct service *service, struct tracer_options tracing)
{
	const struct options *options = &service->first->options;
	struct shared_state *shared = &service->shared;

	/* A reload may allow any kind of heap probe. */
	tracing.capture.heap = tracing.capture.samples = tracing.capture.gates = true;
	tracing.capture.announces = true;
	tracing.heap = (struct heap_choice){ .wanted = false };
	tracing.match = &options->match;
	tracing.watcher = policy_watcher(&service->policy);
	return store_open(&shared->store, options->daemon.state_directory) ?:
	       listener_open(&service->listener, &options->daemon.address) ?:
	       tracer_create(&tracing, &shared->tracer) ?: create_events(service) ?:
	       saver_start(shared, options, &service->saver);
}

static struct error *begin(struct service *service)
{
	struct shared_state *shared = &service->shared;
	SCOPED char *where = address_format(&service->listener.address);

	service->policy.deaths = (struct deaths){ shared, .saver = service->saver };
	configure(service, service->first);
	tracer_discover(shared->tracer, true);
	free(tracer_begin(shared->tracer));
	tick(service, false);

	size_t count = tracer_target_count(shared->tracer);
	struct error *error = service->listener.fd < 0 ? NULL
						       : http_start(shared, &service->listener,
								    service->first, &service->http);

	if (error)
		return error;
	log_line("watching %s process%s; profiles go to %s; HTTP: %s", format_count(count).text,
		 count == 1 ? "" : "es", shared->store.path, where);
	notify_manager("READY=1");
	return NULL;
}

/* The targets come first: their probes are off before anything is saved. */
static void end(struct service *service)
{
	struct tracer *tracer = service->shared.tracer;

	notify_manager("STOPPING=1");
	tracer_tend(tracer);
	tracer_stop(tracer);
	policy_save_suspects(&service->policy, OCCASION_FINAL);
	tracer_detach(tracer);
}

static void tear_down(struct service *service)
{
	http_stop(service->http);
	saver_stop(service->saver);
	service->policy.deaths.saver = NULL;
	for (enum job job = 0; job < JOB_COUNT; job++)
		if (service->events[job])
			event_free(service->events[job]);
	if (service->base)
		event_base_free(service->base);
	tracer_destroy(service->shared.tracer);
	policy_deinit(&service->policy);
	listener_close(&service->listener);
	store_close(&service->shared.store);
	stats_deinit(&service->shared.stats);
	config_destroy(service->reloaded);
}

struct error *service_run(const struct config *config, struct tracer_options tracing)
{
	SCOPED_FD int signals =
		signals_catch((const int[]){ SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGCHLD, 0 }, NULL);
	struct service service = {
		.first = config,
		.shared = { .max_memory = tracing.max_memory },
		.listener.fd = -1,
		.signals = signals,
	};
	struct error *error = set_up(&service, tracing) ?: begin(&service);

	if (!error) {
		event_base_dispatch(service.base);
		end(&service);
	}
	tear_down(&service);
	return error;
}
