#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "user/base/hash.h"
#include "user/base/memory.h"

#include <string.h>

/* The page size that the model is given. */
#define PAGE_BYTES 4096ULL

#define TEST(name) cmocka_unit_test(name)

#define RUN_TESTS(...)                                                           \
	int main(void)                                                           \
	{                                                                        \
		const struct CMUnitTest tests[] = { __VA_ARGS__ };               \
                                                                                 \
		return cmocka_run_group_tests_name(__FILE__, tests, NULL, NULL); \
	}

static inline uint64_t random_below(uint64_t *state, uint64_t limit)
{
	return random_next(state) % limit;
}
