#include "user/daemon/service.h"

#include "user/base/units.h"
#include "user/control/loop.h"
#include "user/daemon/http.h"
#include "user/daemon/notify.h"
#include "user/daemon/policy.h"

struct service {
	const struct config *first; /* which the tracer, the store and the listener point into */
	struct config *reloaded;    /* or NULL */
	struct shared_state shared;
	struct listener listener;
	struct policy policy;
	struct saver *saver;
	struct http *http;
	struct loop loop;
};

static void quick_tick(struct loop *loop);

static void decide(struct service *service)
{
	policy_decide(&service->policy, now());
	message_catch_up();

	bool needs_quick_ticks =
		service->policy.watches_closely &&
		service->policy.config->options.daemon.watch_interval > QUICK_TICK_INTERVAL;

	loop_repeat(&service->loop, quick_tick, needs_quick_ticks ? QUICK_TICK_INTERVAL : 0);
}

static void quick_tick(struct loop *loop)
{
	tracer_tick(loop->tracer, TICK_QUICK);
	decide(loop->context);
}

static void watch(struct loop *loop)
{
	tracer_discover(loop->tracer, true);
	tracer_tick(loop->tracer, TICK_FULL);
	decide(loop->context);
}

static void dump(struct loop *loop)
{
	saver_dump(((struct service *)loop->context)->saver);
}

static void save(struct loop *loop)
{
	policy_save_suspects(&((struct service *)loop->context)->policy, OCCASION_PERIODIC);
}

static void configure(struct service *service, const struct config *config)
{
	const struct options *options = &config->options;

	policy_configure(&service->policy, config);
	saver_configure(service->saver, options);
	http_configure(service->http, config);
	tracer_limit_overhead(service->shared.tracer, options->max_overhead);
	loop_repeat(&service->loop, watch, options->daemon.watch_interval);
	loop_repeat(&service->loop, dump, options->interval);
	loop_repeat(&service->loop, save, options->daemon.save_interval);
}

static void reload(struct service *service)
{
	struct config *config = NULL;
	struct error *error = config_load(service->first->options.words, &config)
				      ?: config_check_exposure(config, &service->listener.address);

	service->shared.stats.reload_failed = error;
	if (error) {
		message_warn(error);
		message_say("not reloaded: the running configuration stays");
		config_destroy(config);
		return;
	}

	SCOPED char *keys = config_restart_keys(service->first, config);

	configure(service, config);
	config_destroy(service->reloaded);
	service->reloaded = config;
	if (keys)
		message_say("these have changed, but need a restart: %s", keys);
	message_say("reloaded %s", config->path ?: "the defaults, as there is no " USUAL_CONFIG);
}

static void on_signal(struct loop *loop, int number, bool from_terminal)
{
	if (number == SIGHUP) {
		notify_reloading();
		reload(loop->context);
		notify_manager("READY=1");
	} else if (number == SIGUSR1) {
		dump(loop);
	} else if (number != SIGCHLD) {
		loop_stop(loop);
	}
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

	struct error *error = store_open(&shared->store, options->daemon.state_directory) ?:
	       listener_open(&service->listener, &options->daemon.address) ?:
	       tracer_create(&tracing, &shared->tracer);

	if (error)
		return error;
	service->loop.tracer = shared->tracer;
	shared->ingest = tracer_ingest(shared->tracer);
	return saver_start(shared, &service->saver);
}

static struct error *begin(struct service *service)
{
	struct shared_state *shared = &service->shared;
	SCOPED char *where = address_format(&service->listener.address);

	service->policy.deaths =
		(struct deaths){ shared, service->saver, .kills.tracer = shared->tracer };
	configure(service, service->first);
	tracer_discover(shared->tracer, true);
	free(tracer_begin(shared->tracer));
	tracer_tick(shared->tracer, TICK_FULL);
	decide(service);

	size_t count = tracer_target_count(shared->tracer);
	struct error *error = service->listener.fd < 0 ? NULL
						       : http_start(shared, &service->listener,
								    service->first, &service->http);

	if (error)
		return error;
	message_say("watching %s process%s; profiles go to %s; HTTP: %s", format_count(count).text,
		    count == 1 ? "" : "es", shared->store.path, where);
	notify_manager("READY=1");
	return NULL;
}

/* The targets come first: their probes are off before anything is saved. */
static void end(struct service *service)
{
	struct tracer *tracer = service->shared.tracer;

	notify_manager("STOPPING=1");
	tracer_handle_events(tracer);
	tracer_stop(tracer);
	policy_save_suspects(&service->policy, OCCASION_FINAL);
	tracer_detach(tracer);
}

static void tear_down(struct service *service)
{
	http_stop(service->http);
	saver_stop(service->saver);
	service->policy.deaths.saver = NULL;
	close_scoped(&service->loop.signals);
	tracer_destroy(service->shared.tracer);
	listener_close(&service->listener);
	store_close(&service->shared.store);
	free(service->shared.stats.states.all);
	config_destroy(service->reloaded);
}

struct error *service_run(const struct config *config, struct tracer_options tracing)
{
	const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGCHLD, 0 };
	struct service service = {
		.first = config,
		.shared = { .store.directory = -1, .max_memory = tracing.max_memory },
		.listener.fd = -1,
		.loop = { &service, .signals = -1, .on_signal = on_signal,
			  .on_new_targets = quick_tick },
	};
	struct error *error = loop_catch_signals(signals, NULL, &service.loop.signals) ?: set_up(&service, tracing) ?: begin(&service);

	if (!error) {
		loop_run(&service.loop);
		end(&service);
	}
	tear_down(&service);
	return error;
}
