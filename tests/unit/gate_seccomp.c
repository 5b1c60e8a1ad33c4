/* Judging a system call by a seccomp filter. */
#include "unit.h"

#include "user/remote/seccomp.h"

#include <linux/audit.h>
#include <linux/seccomp.h>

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

RUN_TESTS(TEST(filters_are_judged_by_what_is_known))
