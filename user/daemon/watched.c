#include "user/daemon/watched.h"

#include "user/base/units.h"

#include <stdarg.h>

/* Reading a limit takes a dozen files, so it is done only when a process has reached a new high. */
#define CEILING_LIFE SECOND

/* Where headroom is scarce, steady growth is this part of it, in the place of growth-size. */
#define HEADROOM_SHARE 4
#define LEAST_GROWTH_SIZE MIB

#define UNKNOWN_HEADROOM (1ULL << 62)

void watched_log(const struct watched *watched, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	SCOPED char *text = xvasprintf(format, arguments);
	va_end(arguments);

	SCOPED char *subject = log_subject(watched->pid, watched->name, watched->service);

	message_say("%s %s", subject, text);
}

struct growth_limits growth_limits_of(const struct config *config)
{
	const struct daemon_options *options = &config->options.daemon;

	return (struct growth_limits){ options->growth_period, options->growth_size,
				       options->calm_time };
}

struct memory_usage watched_usage(const struct watched *watched, uint64_t time)
{
	uint64_t bytes = watched->size.anonymous_bytes + watched->size.swap_bytes;

	return (struct memory_usage){
		.time = time,
		.bytes = bytes,
		.headroom = watched->ceiling ? excess(watched->ceiling, bytes) : UNKNOWN_HEADROOM,
		.rate = watched->forecast.near_limit ? forecast_rate(&watched->forecast)
						     : watched->growth.rate,
		.near_limit = watched->forecast.near_limit,
	};
}

static void update_forecast(struct watched *watched, const struct target_status *status,
			    const struct growth_limits *limits)
{
	uint64_t time = status->time, bytes = watched_usage(watched, time).bytes;

	if (!forecast_add_sample(&watched->forecast, limits, time, bytes))
		return;
	if (!watched->ceiling || time - watched->ceiling_read >= CEILING_LIFE) {
		cgroups_read(&watched->cgroups, status->process);
		watched->ceiling = bytes + headroom_read("", &watched->cgroups).bytes;
		watched->ceiling_read = time;
	}
	forecast_update(&watched->forecast, limits, watched_usage(watched, time).headroom);
}

static void log_verdict(const struct watched *watched, bool was_near_limit)
{
	struct memory_usage usage = watched_usage(watched, 0);
	struct figure size = format_size(usage.bytes);
	struct figure rate = format_change((int64_t)(60 * usage.rate));

	if (usage.near_limit)
		watched_log(
			watched,
			"will reach its limit in about %s: it has %s, %s a minute, and room for %s",
			format_time((uint64_t)((double)usage.headroom / usage.rate + 1) * SECOND)
				.text,
			size.text, rate.text, format_size(usage.headroom).text);
	else if (watched->growth.growing)
		watched_log(watched, "grows steadily: it has %s, %s a minute", size.text,
			    rate.text);
	else
		watched_log(watched, "has %s, at %s",
			    was_near_limit ? "stopped nearing its limit" : "stopped growing",
			    size.text);
}

bool watched_follow(struct watched *watched, const struct target_status *status,
		    struct growth_limits limits)
{
	bool was_growing = watched->growth.growing, was_near_limit = watched->forecast.near_limit;

	/* What it had when it was killed is what matters, and not what is left of that. */
	if (!status->size.is_killed)
		watched->size = status->size;
	update_forecast(watched, status, &limits);

	struct memory_usage usage = watched_usage(watched, status->time);

	watched->heap_missed_growth =
		!probes_are_on(watched->probes) &&
		duty_cycle_missed_growth(&watched->duty_cycle, &limits, &usage);
	limits.size = MIN(limits.size, MAX(usage.headroom / HEADROOM_SHARE, LEAST_GROWTH_SIZE));

	bool period_ended = growth_see(&watched->growth, &limits, usage.time, usage.bytes);

	if (usage.near_limit != was_near_limit ||
	    (!usage.near_limit && watched->growth.growing != was_growing)) {
		process_read_service(status->process, watched->service, sizeof(watched->service));
		log_verdict(watched, was_near_limit);
	}
	return period_ended;
}
