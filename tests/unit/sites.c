/* Choosing probe sites, mostly on functions of this very program. */
#include "unit.h"

#include "user/binary/allocators.h"
#include "user/binary/epilogue.h"

#include <fcntl.h>
#include <link.h>

#define FUNCTION(name, body)                                                                      \
	__asm__(".text\n" #name ": .cfi_startproc\n" body "\n.cfi_endproc\n" #name "_end: int3"); \
	extern const char name[], name##_end[] /* NOLINT(bugprone-macro-parentheses) */

#define PUSH "push %rbx; .cfi_adjust_cfa_offset 8\n"
#define POP_RETURN "pop %rbx; .cfi_adjust_cfa_offset -8; ret; .cfi_adjust_cfa_offset 8\n"
#define SPAN(name) span_of(name, name##_end)

FUNCTION(helper, "ret");
FUNCTION(dies, "ud2");

FUNCTION(with_cet, "endbr64; test %rdi, %rdi; je 1f; nop; 1: ret");
FUNCTION(moves_size, "mov %rdi, %rsi; xor %edi, %edi; jmp helper");
FUNCTION(loses_size, "add $8, %rdi; jmp helper");
FUNCTION(moves_sp, "sub $8, %rsp; call helper; add $8, %rsp; ret");
FUNCTION(stores_first, "mov %rsi, (%rdi); jmp helper");
FUNCTION(loops_back, "xor %eax, %eax; 1: inc %eax; jne 1b; ret");

/* One path keeps the size to the end, one gives it up, and one fails. */
FUNCTION(like_malloc,
	 PUSH "mov %rdi, %rbx; test %rdi, %rdi; js 3f; cmp $9, %rdi; ja 2f\n"
	      "mov (%rsi), %rax; test $15, %al; malloc_fast: jne 4f\n" POP_RETURN
	      "2: xor %ebx, %ebx; malloc_slow: call helper; test %rax, %rax; malloc_got: je 5f\n"
	      "5:" POP_RETURN "3: xor %eax, %eax\n" POP_RETURN "4: call dies");
extern const char malloc_fast[], malloc_slow[], malloc_got[];

/* The first branch has the result too, but not every call passes it. */
FUNCTION(with_join, "test %rsi, %rsi; je 1f; mov (%rsi), %rax; jne 2f; jmp 2f\n"
		    "1: mov (%rdx), %rax; 2: join_site: jmp 3f; 3: ret");
extern const char join_site[];

FUNCTION(no_branch, "mov (%rsi), %rax; ret");
FUNCTION(computed_jump, "jmp *%rsi");

__asm__("no_cfi: push %rbp; push %rbx; sub $24, %rsp; call helper\n"
	"no_cfi_return: test %eax, %eax; jne 1f; call dies; 1: add $24, %rsp; pop %rbx; pop %rbp; "
	"ret\n"
	"push %rax; call helper; endless_return: jmp endless_return\n"
	"syscall; leaf_return: xor %eax, %eax; ret\n"
	"call helper; moved_return: mov 8(%rsp), %rbp; add $24, %rsp; ret\n"
	"call helper; unsaved_return: mov %rbp, 8(%rsp); mov %rax, %rbp; jmp moved_return\n"
	"call helper; alloca_return: sub %rax, %rsp; call helper; leave; ret\n"
	"call helper; closing_return: syscall; pop %rbx; ret\n"
	"call helper; lost_return: mov (%rax), %rsp; ret\n"
	"sub $1, %eax; cmp %eax, %edx; like_a_return: je 1f; 1: ret\n"
	"in_prologue: push %rbp; call helper; pop %rbp; ret");
extern const char no_cfi_return[], endless_return[], leaf_return[], moved_return[],
	unsaved_return[], alloca_return[], closing_return[], lost_return[], like_a_return[],
	in_prologue[];

/* As glibc 2.43 lays out malloc. */
FUNCTION(deep_core, "test %rdi, %rdi; je 1f; ret; 1: call dies; deep_core_last: ret");
FUNCTION(bystander, "ret");
FUNCTION(core, "call helper; jmp deep_core");
FUNCTION(jumps_to_core, "test %rdi, %rdi; jne core; call bystander; ret");
extern const char deep_core_last[];

static struct code_reader code;

static uint64_t address_of(const char *label)
{
	return (uintptr_t)label - _r_debug.r_map->l_addr;
}

static struct span span_of(const char *start, const char *end)
{
	if (!code.elf) {
		int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

		code = (struct code_reader){ elf_file_open(self), cfi_open(self) };
	}
	return (struct span){ address_of(start), address_of(end) };
}

static union site_shape assert_entry(struct span function, uint64_t distance, bool stepped)
{
	struct sites sites = { 0 };

	sites_add_entry(&sites, &code, function, (union site_shape){ { .size = REGISTER_DI } });

	SCOPED struct probe_site *site = sites.all;

	assert_int_equal(site->file_offset, elf_file_offset(code.elf, function.start) + distance);
	assert_int_equal(site->shape.stepped, stepped);
	return site->shape;
}

static void entries_move_to_emulated_instructions(void **state)
{
	assert_entry(SPAN(with_cet), 7, false);
	assert_int_equal(assert_entry(SPAN(moves_size), 5, false).size, REGISTER_SI);
}

static void entries_stay_where_that_is_not_safe(void **state)
{
	assert_int_equal(assert_entry(SPAN(loses_size), 0, true).size, REGISTER_DI);
	assert_entry(SPAN(moves_sp), 0, true);
	assert_entry(SPAN(stores_first), 0, true);
	assert_entry(SPAN(loops_back), 0, true);
}

static union site_shape shape_at(const struct sites *sites, const char *label)
{
	for (size_t i = 0; i < sites->count; i++)
		if (sites->all[i].file_offset == elf_file_offset(code.elf, address_of(label)))
			return sites->all[i].shape;
	fail();
	return (union site_shape){ .cookie = 0 };
}

static void one_trap_where_the_size_survives(void **state)
{
	struct sites sites = { 0 };

	assert_true(sites_add_single_trap(&sites, &code, SPAN(like_malloc), REGISTER_DI));
	assert_int_equal(sites.count, 4); /* with the return of the failing path */

	union site_shape fast = shape_at(&sites, malloc_fast);

	assert_true(fast.kind == SITE_RESULT && fast.size && fast.pointer == REGISTER_AX);
	assert_int_equal(fast.cfa_offset, 16);
	assert_int_equal(shape_at(&sites, malloc_slow).kind, SITE_ARGUMENTS);
	assert_int_equal(shape_at(&sites, malloc_got).size, NO_REGISTER);
	free(sites.all);
}

static void no_call_passes_two_result_sites(void **state)
{
	struct sites sites = { 0 };

	assert_true(sites_add_single_trap(&sites, &code, SPAN(with_join), REGISTER_DI));
	assert_int_equal(sites.count, 1);
	assert_int_equal(shape_at(&sites, join_site).kind, SITE_RESULT);
	free(sites.all);
}

static void what_cannot_be_proved_is_declined(void **state)
{
	struct sites sites = { 0 };

	assert_false(sites_add_single_trap(&sites, &code, SPAN(no_branch), REGISTER_DI));
	assert_false(sites_add_results(&sites, &code, SPAN(computed_jump)));
	assert_int_equal(sites.count, 0);
	assert_true(sites_add_results(&sites, &code, SPAN(no_branch)));
	assert_true(sites.count == 1 && sites.all->shape.stepped);
	free(sites.all);
}

static void rules_are_read_from_epilogues(void **state)
{
	const struct {
		const char *address;
		union rule rule;
	} cases[] = {
		{ no_cfi_return - 1, { { 48, -16, RULE_FROM_SP } } },
		{ moved_return - 1, { { 32, -24, RULE_FROM_SP } } },
		{ unsaved_return - 1, { { 32, 0, RULE_FROM_SP } } },
		{ alloca_return - 1, { { 16, -16, RULE_FROM_FP } } },
		{ closing_return - 1, { { 16, 0, RULE_FROM_SP } } },
		{ leaf_return - 1, { { 8, 0, RULE_FROM_SP } } },
		{ leaf_return, { { 8, 0, RULE_FROM_SP } } },
		{ like_a_return, { { 8, 0, RULE_FROM_SP } } },
		{ in_prologue, { { 8, 0, RULE_FROM_SP } } },
	};
	union rule rule;

	SPAN(helper);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(
			epilogue_find_anywhere(code.elf, address_of(cases[i].address), &rule),
			EPILOGUE_FOUND);
		assert_int_equal(rule.word, cases[i].rule.word);
	}
	assert_int_equal(epilogue_find(code.elf, address_of(endless_return), &rule), EPILOGUE_NONE);
	assert_int_equal(epilogue_find(code.elf, address_of(lost_return), &rule), EPILOGUE_UNKNOWN);
}

static void what_an_entry_jumps_to_is_the_allocators(void **state)
{
	struct span entry = SPAN(jumps_to_core);
	struct spans spans = { 0 };

	cores_add_nearby(&spans, &code, entry);
	assert_true(spans_hold(&spans, address_of(core)));
	assert_true(spans_hold(&spans, address_of(deep_core_last)));
	assert_false(spans_hold(&spans, address_of(bystander)));
	free(spans.all);
}

static struct allocator_probes probes_of(const char *library)
{
	SCOPED char *path = xasprintf("/usr/lib/x86_64-linux-gnu/%s", library);
	SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct allocator_probes probes;

	allocator_probes_find(fd, path, &(struct allocator_choice){ 0 }, &probes);
	return probes;
}

/* All zeros if it is not probed. */
static struct allocator_function probed(const struct allocator_probes *probes, const char *name)
{
	for (size_t i = 0; i < probes->function_count; i++)
		if (!strcmp(probes->functions[i].entry->name, name))
			return probes->functions[i];
	return (struct allocator_function){ 0 };
}

static void a_release_that_only_jumps_to_another_gets_no_probe(void **state)
{
	struct allocator_probes probes = probes_of("libjemalloc.so.2");

	assert_true(probed(&probes, "free").entry && probed(&probes, "_ZdlPvm").entry);
	assert_null(probed(&probes, "_ZdlPv").entry);
	allocator_probes_deinit(&probes);
}

static void a_stand_in_is_found_under_its_prefix(void **state)
{
	struct allocator_probes probes = probes_of("libmimalloc.so.2");

	assert_non_null(probed(&probes, "malloc").entry);
	assert_int_equal(probed(&probes, "mi_new").stand_in, probed(&probes, "malloc").span.start);
	allocator_probes_deinit(&probes);
}

RUN_TESTS(TEST(entries_move_to_emulated_instructions), TEST(entries_stay_where_that_is_not_safe),
	  TEST(one_trap_where_the_size_survives), TEST(no_call_passes_two_result_sites),
	  TEST(what_cannot_be_proved_is_declined), TEST(rules_are_read_from_epilogues),
	  TEST(what_an_entry_jumps_to_is_the_allocators),
	  TEST(a_release_that_only_jumps_to_another_gets_no_probe),
	  TEST(a_stand_in_is_found_under_its_prefix))
