#include "user/binary/lookup.h"

#include "user/base/hash.h"

#include <string.h>

DEFINE_ORDER(by_value, uint64_t, *it)

void lookup_sort(uint64_t *addresses, size_t count)
{
	SORT(addresses, count, by_value);
}

size_t lookup_first_from(const struct lookup *lookup, uint64_t address)
{
	size_t low = 0, high = lookup->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (lookup->addresses[middle] < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* Rust's older symbols have ".." for "::". */
size_t lookup_stem_length(const char *symbol)
{
	size_t length = 0;

	for (;; length += 2) {
		length += strcspn(symbol + length, ".@");
		if (symbol[length] != '.' || symbol[length + 1] != '.')
			return length ?: strlen(symbol);
	}
}

uint64_t lookup_key(const char *symbol)
{
	SCOPED char *stem = xstrndup(symbol, lookup_stem_length(symbol));

	return hash_add_text(0, stem) | 1;
}
