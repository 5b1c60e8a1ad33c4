/* The parts of a gate that run in the target, and the reading of seccomp filters. */
#include "unit.h"

#include "user/gate/inside/blocks.h"
#include "user/gate/inside/draw.h"
#include "user/gate/seccomp.h"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <math.h>
#include <sys/mman.h>

static void draws_follow_the_logarithm(void **state)
{
	const uint64_t means[] = { 1, 4096, 512 * KIB, 64 * MIB };
	uint64_t seed = 1;

	for (int i = 0; i < 100000; i++) {
		uint64_t random = random_next(&seed) >> i % 64 | 1, mean = means[i / 64 % 4];
		long double wanted = -logl(ldexpl(random, -64)) * mean;
		long double error = wanted - draw_exponential(random, mean);

		assert_true(error > -0.05 && error < 1.05);
	}
	assert_int_equal(draw_exponential(0, 1000), 44361);
	assert_int_equal(draw_exponential(UINT64_MAX, 64 * MIB), 0);
}

static struct gate_state *new_state(void)
{
	return mmap(NULL, sizeof(struct gate_state), PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void the_set_is_exact_until_it_says_that_it_is_full(void **unused)
{
	struct gate_state *state = new_state();
	uint64_t count = 0;

	while (blocks_add(state, (count + 1) * 48))
		count++;
	assert_true(count > 400000);
	for (uint64_t i = 1; i <= count; i++) {
		assert_false(blocks_remove(state, i * 48 + 16));
		assert_true(blocks_remove(state, i * 48));
		assert_false(blocks_remove(state, i * 48));
	}
	assert_false(blocks_remove(state, 0));
	for (size_t i = 0; i < FILTER_BYTES; i++)
		assert_int_equal(state->filter[i], 0);
	munmap(state, sizeof(*state));
}

static void a_full_count_hides_no_block(void **unused)
{
	struct gate_state *state = new_state();

	for (uint64_t i = 1; i <= 1000; i++)
		assert_true(blocks_add(state, i * 4 * GIB));
	for (uint64_t i = 1; i <= 1000; i++)
		assert_true(blocks_remove(state, i * 4 * GIB));
	munmap(state, sizeof(*state));
}

#define FIELD(name) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, name))
#define SKIP_UNLESS(test, value) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)

static void filters_are_judged_by_what_is_known(void **state)
{
	const struct sock_filter filter[] = {
		FIELD(arch),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0),
		RETURN(KILL_PROCESS),
		FIELD(nr),
		SKIP_UNLESS(BPF_JEQ, 1),
		RETURN(LOG),
		SKIP_UNLESS(BPF_JEQ, 2),
		RETURN(ERRNO),
		SKIP_UNLESS(BPF_JEQ, 3),
		RETURN(USER_NOTIF),
		SKIP_UNLESS(BPF_JEQ, 4),
		FIELD(instruction_pointer),
		BPF_STMT(BPF_ST, 3),
		FIELD(args[2]),
		BPF_STMT(BPF_LDX | BPF_MEM, 3),
		BPF_STMT(BPF_ALU | BPF_ADD | BPF_X, 0),
		SKIP_UNLESS(BPF_JGT, 10),
		RETURN(TRAP),
		RETURN(ALLOW),
	};
	const struct {
		struct system_call call;
		bool allowed;
	} cases[] = {
		{ { .number = 1, .unknown = UINT8_MAX }, true },
		{ { .number = 2 }, false },
		{ { .number = 3 }, false },
		{ { .number = 4 }, false },
		{ { .number = 5, .arguments[2] = 5, .unknown = 0x3b }, true },
		{ { .number = 5, .arguments[2] = 6 }, false },
		{ { .number = 5, .arguments[2] = 5, .unknown = 0x04 }, false },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_int_equal(filter_allows(filter, ARRAY_SIZE(filter), &cases[i].call),
				 cases[i].allowed);
}

RUN_TESTS(TEST(draws_follow_the_logarithm), TEST(the_set_is_exact_until_it_says_that_it_is_full),
	  TEST(a_full_count_hides_no_block), TEST(filters_are_judged_by_what_is_known))
