#include "user/daemon/watched.h"

#include "user/base/units.h"

#include <stdarg.h>

/* Reading a limit takes a dozen files, so it is done only when a process has reached a new high. */
#define CEILING_LIFE SECOND

/* Where room is scarce, steady growth is this part of it, in the place of growth-size. */
#define ROOM_SHARE 4
#define LEAST_GROWTH_SIZE MIB

#define UNKNOWN_ROOM (1ULL << 62)

void watched_tell(const struct watched *watched, const struct log *log, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	SCOPED char *text = xvasprintf(format, arguments);
	va_end(arguments);

	SCOPED char *subject = log_subject(watched->pid, watched->name, watched->service);

	log_line(log, "%s %s", subject, text);
}

struct growth_limits growth_limits_of(const struct config *config)
{
	const struct daemon_options *options = &config->options.daemon;

	return (struct growth_limits){ options->growth_period, options->growth_size,
				       options->calm_time };
}

struct outlook watched_outlook(const struct watched *watched, uint64_t time)
{
	uint64_t bytes = watched->size.anonymous_bytes + watched->size.swap_bytes;

	return (struct outlook){
		.time = time,
		.bytes = bytes,
		.room = watched->ceiling ? watched->ceiling - MIN(watched->ceiling, bytes)
					 : UNKNOWN_ROOM,
		.rate = watched->climb.in_danger ? climb_rate(&watched->climb)
						 : watched->growth.rate,
		.in_danger = watched->climb.in_danger,
	};
}

static void follow_climb(struct watched *watched, const struct sighting *sighting,
			 const struct growth_limits *limits)
{
	uint64_t time = sighting->time, bytes = watched_outlook(watched, time).bytes;

	if (!climb_see(&watched->climb, limits, time, bytes))
		return;
	if (!watched->ceiling || time - watched->ceiling_read >= CEILING_LIFE) {
		cgroups_read(&watched->cgroups, sighting->process);
		watched->ceiling = bytes + headroom_read("", &watched->cgroups).bytes;
		watched->ceiling_read = time;
	}
	climb_judge(&watched->climb, limits, watched_outlook(watched, time).room);
}

static void tell_verdict(const struct watched *watched, bool was_in_danger, const struct log *log)
{
	struct outlook outlook = watched_outlook(watched, 0);
	struct figure size = format_size(outlook.bytes);
	struct figure rate = format_change((int64_t)(60 * outlook.rate));

	if (outlook.in_danger)
		watched_tell(
			watched, log,
			"will reach its limit in about %s: it has %s, %s a minute, and room for %s",
			format_time((uint64_t)((double)outlook.room / outlook.rate + 1) * SECOND)
				.text,
			size.text, rate.text, format_size(outlook.room).text);
	else if (watched->growth.growing)
		watched_tell(watched, log, "grows steadily: it has %s, %s a minute", size.text,
			     rate.text);
	else
		watched_tell(watched, log, "has %s, at %s",
			     was_in_danger ? "stopped nearing its limit" : "stopped growing",
			     size.text);
}

bool watched_follow(struct watched *watched, const struct sighting *sighting,
		    struct growth_limits limits, const struct log *log)
{
	bool was_growing = watched->growth.growing, was_in_danger = watched->climb.in_danger;

	/* What it had when it was killed is what matters, and not what is left of that. */
	if (!sighting->size.is_killed)
		watched->size = sighting->size;
	follow_climb(watched, sighting, &limits);

	struct outlook outlook = watched_outlook(watched, sighting->time);

	watched->heap_missed_growth = !probes_are_on(watched->probes) &&
				      turns_missed_growth(&watched->turns, &limits, &outlook);
	limits.size = MIN(limits.size, MAX(outlook.room / ROOM_SHARE, LEAST_GROWTH_SIZE));

	bool period_ended = growth_see(&watched->growth, &limits, outlook.time, outlook.bytes);

	if (outlook.in_danger != was_in_danger ||
	    (!outlook.in_danger && watched->growth.growing != was_growing)) {
		process_read_service(sighting->process, watched->service, sizeof(watched->service));
		tell_verdict(watched, was_in_danger, log);
	}
	return period_ended;
}
