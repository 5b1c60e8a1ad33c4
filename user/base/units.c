#include "user/base/units.h"

#include "user/base/clock.h"
#include "user/base/memory.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

struct unit {
	const char *spellings; /* each between spaces */
	uint64_t factor;
};

static const struct unit size_units[] = {
	{ " b byte bytes ", 1 }, { " k kb kib ", KIB },	      { " m mb mib ", MIB },
	{ " g gb gib ", GIB },	 { " t tb tib ", GIB << 10 }, { NULL, 0 },
};

static const struct unit time_units[] = {
	{ " ms msec ", MILLISECOND },
	{ " s sec secs second seconds ", SECOND },
	{ " m min mins minute minutes ", 60 * SECOND },
	{ " h hr hour hours ", 3600 * SECOND },
	{ " d day days ", 86400 * SECOND },
	{ NULL, 0 },
};

static const char digits[] = "0123456789";
static const char blanks[] = " \t\r\n";

/* 0 for a unit that is not in the table. */
static uint64_t factor_of(const char *text, const struct unit *units, uint64_t bare)
{
	size_t length = strcspn(text, blanks);
	char word[16];

	if (!length)
		return bare;
	if (length > sizeof(word) - 3 || text[length + strspn(text + length, blanks)])
		return 0;
	snprintf(word, sizeof(word), " %.*s ", (int)length, text);
	while (units->spellings && !strcasestr(units->spellings, word))
		units++;
	return units->factor;
}

/* strtold alone would also take signs, exponents, hexadecimal, "inf" and "nan". */
static bool parse_quantity(const char *text, const struct unit *units, uint64_t bare,
			   uint64_t *value)
{
	const char *start = text + strspn(text, blanks);
	const char *end = start + strspn(start, digits);
	char *parsed;

	if (*end == '.')
		end += 1 + strspn(end + 1, digits);

	long double number = strtold(start, &parsed);
	uint64_t factor = factor_of(end + strspn(end, blanks), units, bare);
	long double scaled = number * factor + 0.5L;

	if (end == start || parsed != end || !factor || scaled > INT64_MAX)
		return false;
	*value = (uint64_t)scaled;
	return true;
}

bool parse_size(const char *text, uint64_t *bytes)
{
	return parse_quantity(text, size_units, 1, bytes);
}

bool parse_time(const char *text, uint64_t bare_unit, uint64_t *nanoseconds)
{
	return parse_quantity(text, time_units, bare_unit, nanoseconds);
}

bool parse_count(const char *text, uint64_t *count)
{
	static const struct unit none[] = { { NULL, 0 } };

	return !strchr(text, '.') && parse_quantity(text, none, 1, count);
}

struct figure format_figure(const char *format, ...)
{
	struct figure figure;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(figure.text, sizeof(figure.text), format, arguments);
	va_end(arguments);
	return figure;
}

struct figure format_size(uint64_t bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	double value = (double)bytes;
	size_t unit = 0;

	for (; value >= 999.5; unit++)
		value /= 1024;
	return format_figure("%.*f %s", unit && value < 99.95, value, names[unit]);
}

struct figure format_change(int64_t bytes)
{
	return format_figure("%c%s", bytes < 0 ? '-' : '+', format_size(magnitude(bytes)).text);
}

struct figure format_count(uint64_t count)
{
	struct figure figure = { 0 };
	char plain[24];
	int length = snprintf(plain, sizeof(plain), "%" PRIu64, count);
	char *out = figure.text;

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = plain[i];
	}
	return figure;
}

struct figure format_time(uint64_t nanoseconds)
{
	unsigned seconds = (nanoseconds + SECOND / 2) / SECOND;

	if (nanoseconds < SECOND)
		return format_figure("%u ms", (unsigned)howmany(nanoseconds, MILLISECOND));
	if (nanoseconds < 10 * SECOND)
		return format_figure("%.1f s", in_seconds(nanoseconds));
	if (seconds < 120)
		return format_figure("%u s", seconds);
	if (seconds < 7200)
		return format_figure("%u min %u s", seconds / 60, seconds % 60);
	return format_figure("%u h %u min", seconds / 3600, seconds / 60 % 60);
}
