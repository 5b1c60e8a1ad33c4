/* Choosing the instruction to replace, on functions of this very program. */
#include "unit.h"

#include "user/allocators/detect.h"
#include "user/gate/detour_plan.h"

#include <fcntl.h>
#include <link.h>

/* Breakpoints on both sides keep the padding of other code out of reach. */
#define FUNCTION(name, body)                                                               \
	__asm__(".text; .fill 400, 1, 0xcc; .balign 16, 0xcc\n" #name ": " body "\n" #name \
		"_end: ud2; .fill 300, 1, 0xcc");                                          \
	extern const char name[], name##_end[] /* NOLINT(bugprone-macro-parentheses) */

#define LONG_STEP "mov $1, %eax;" /* five bytes, and no prefix */
#define PADDED "ret; .balign 16; ret"

FUNCTION(prefixed, "cmp $4096, %rdi; ret");
FUNCTION(bare_entry, LONG_STEP "ret");
FUNCTION(after_pushes, "push %rbx; mov %rdi, %rbx; sub $16, %rsp;" LONG_STEP "ret");
FUNCTION(needs_flags, "test %edi, %edi; {disp32} je 1f; 1: ret");
FUNCTION(short_ones, "test %rdi, %rdi;" PADDED);
FUNCTION(no_padding, "test %rdi, %rdi; ret");
FUNCTION(used_padding, "test %rdi, %rdi; je 1f; ret; 1: .balign 16; ret");
__asm__(".text; .fill 400, 1, 0xcc; .balign 64, 0xcc; ret; .balign 64\n"
	"wide_aligned: test %rdi, %rdi; ret; wide_aligned_end: ud2; .fill 300, 1, 0xcc");
extern const char wide_aligned[], wide_aligned_end[];
FUNCTION(loses_size, "push %rbx; shl %edi;" LONG_STEP "ret");
FUNCTION(loses_input, "push %rbx; shl %esi;" LONG_STEP "ret");
FUNCTION(keeps_scratch, "push %rbx; mov %esi, %r11d;" LONG_STEP "ret");
FUNCTION(stores_first, "push %rbx; mov %esi, (%rdx);" LONG_STEP "ret");
FUNCTION(loops_back, "push %rbx; 1:" LONG_STEP "jne 1b; ret");
__asm__(".text; cold_part: nop; jmp cold_landing");
FUNCTION(has_cold_part, "push %rbx; cold_landing:" LONG_STEP "jne cold_part; ret");
FUNCTION(spills, "sub $24, %rsp; mov %rdi, 256(%rsp); ret");
FUNCTION(calls_through_slot, "push %rbx; call *helper_slot(%rip); ret");
__asm__(".data; helper_slot: .quad 0; .text");
FUNCTION(flags_lost, "push %rbx; mov %esi, %eax; add %edx, %eax; {disp32} jo 1f; 1: ret");

/* As the only function of an allocator, which takes a size. */
static bool plan(const char *start, const char *end, struct detour *detour)
{
	SCOPED_FD int fd = open("/proc/self/exe", O_RDONLY);
	uint64_t bias = _r_debug.r_map->l_addr;
	struct allocator_function function = {
		.entry = c_entries,
		.span = { (uint64_t)start - bias, (uint64_t)end - bias },
	};
	struct allocator_probes probes = { .functions = &function,
					   .function_count = 1,
					   .is_in_table = true };
	struct module module = { .name.path = "", .fd = fd, .allocator = &probes };
	struct detours detours;
	struct error *error = detours_plan(&module, &detours);

	if (!error)
		*detour = *detours.all;
	error_destroy(error);
	free(detours.all);
	return detours.count;
}

#define PLAN(name, detour) plan(name, name##_end, detour)

static void an_entry_keeps_its_first_byte(void **state)
{
	struct detour detour = { 0 };

	assert_true(PLAN(prefixed, &detour));
	assert_true(!detour.site && detour.keeps_prefix && !detour.trampoline);
	assert_false(PLAN(bare_entry, &detour));
}

static void a_prologue_is_stepped_over(void **state)
{
	struct detour detour = { 0 };

	assert_true(PLAN(after_pushes, &detour));
	assert_true(detour.site == 3 && detour.comparison < 0 && !detour.trampoline);
	assert_true(PLAN(needs_flags, &detour));
	assert_true(detour.site == 1 && detour.comparison == 0);
	assert_true(PLAN(spills, &detour) && detour.site == 1 && !detour.trampoline);
	assert_true(PLAN(calls_through_slot, &detour) && detour.site == 1 && !detour.trampoline);
}

static void a_short_instruction_needs_padding_that_never_runs(void **state)
{
	struct detour detour = { 0 };

	assert_true(PLAN(short_ones, &detour));
	assert_int_equal(detour.trampoline, detour.steps->address + 4);
	assert_true(PLAN(wide_aligned, &detour));
	assert_int_equal(detour.trampoline, detour.steps->address - 63);
	assert_false(PLAN(no_padding, &detour));
	assert_false(PLAN(used_padding, &detour));
}

static void what_cannot_be_undone_is_not_stepped_over(void **state)
{
	struct detour detour;

	assert_false(PLAN(loses_size, &detour));
	assert_false(PLAN(loses_input, &detour));
	assert_false(PLAN(keeps_scratch, &detour));
	assert_false(PLAN(stores_first, &detour));
	assert_false(PLAN(loops_back, &detour));
	assert_false(PLAN(has_cold_part, &detour));
	assert_false(PLAN(flags_lost, &detour));
}

RUN_TESTS(TEST(an_entry_keeps_its_first_byte), TEST(a_prologue_is_stepped_over),
	  TEST(a_short_instruction_needs_padding_that_never_runs),
	  TEST(what_cannot_be_undone_is_not_stepped_over))
