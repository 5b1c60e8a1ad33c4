/* Choosing probe sites, mostly on functions of this very program. */
#include "unit.h"

#include "user/allocators/detect.h"
#include "user/allocators/jump_targets.h"
#include "user/probes/result_sites.h"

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
FUNCTION(pushes, PUSH PUSH "call helper; ud2");
FUNCTION(with_frame, "push %rbp; mov %rsp, %rbp; push %r15; push %r14; call helper; ud2");
FUNCTION(unoptimised, "push %rbp; mov %rsp, %rbp; sub $16, %rsp; mov %rdi, -8(%rbp); jmp helper");
FUNCTION(moves_sp, "sub $8, %rsp; call helper; add $8, %rsp; ret");
FUNCTION(loses_size, "add $8, %rdi; jmp helper");
FUNCTION(stores_first, "test %rdi, %rdi; mov %rsi, (%rdi); jmp helper");
FUNCTION(loops_back, "xor %eax, %eax; xor %ecx, %ecx; 1: inc %eax; jne 1b; ret");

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
FUNCTION(computed_jump, "xor %eax, %eax; jmp *%rsi");
FUNCTION(calls_many, ".rept 90; call helper; .endr; ret");
FUNCTION(calls_more, ".rept 90; call calls_many; .endr; ret");
FUNCTION(calls_most, ".rept 4000; call calls_more; .endr; ret");
FUNCTION(far_return, "xor %eax, %eax; lret");

/* As jemalloc's malloc: the result is known on only one of the ways out of the last branch. */
FUNCTION(forks_at_the_end, "mov (%rsi), %r11; cmp %rdx, %rcx; last_branch: je 1f\n"
			   "mov %r11, %rax; ret; 1: jmp no_branch");
extern const char last_branch[];

FUNCTION(ends_in_a_loop,
	 "test %rdi, %rdi; 1: mov (%rsi), %rax; dec %rcx; jne 1b; loop_return: ret");
extern const char loop_return[];

FUNCTION(clears, "mov (%rsi), %rdi; clearing_jump: jmp memset@PLT");
extern const char clearing_jump[];

FUNCTION(switches, PUSH "lea helper(%rip), %rdx; movslq (%rdx,%rdi,4), %rax; add %rdx, %rax\n"
			"jmp *%rax; nop; pop %rbx; .cfi_adjust_cfa_offset -8; case_return: ret");
extern const char case_return[];
__asm__(".type switches, @function; .size switches, switches_end - switches");

__asm__("bare: push %rbp; push %rbx; sub $24, %rsp; call helper; mov %rax, %rbx\n"
	"test %rax, %rax; bare_site: jne 1f; call helper; 1: add $24, %rsp; mov %rbx, %rax\n"
	"pop %rbx; pop %rbp; ret; bare_end: int3");
extern const char bare[], bare_site[], bare_end[];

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

static void entries_go_to_emulated_instructions_where_no_debugger_stops(void **state)
{
	assert_entry(SPAN(with_cet), 7, false);
	assert_int_equal(assert_entry(SPAN(moves_size), 5, false).size, REGISTER_SI);
	assert_int_equal(assert_entry(SPAN(pushes), 1, false).cfa_offset, 16);
	assert_true(assert_entry(SPAN(with_frame), 6, false).cfa_from_fp);
	assert_int_equal(assert_entry(SPAN(moves_sp), 4, false).cfa_offset, 16);
}

static void entries_are_stepped_where_that_is_not_safe(void **state)
{
	assert_entry(SPAN(unoptimised), 1, true);
	assert_entry(SPAN(stores_first), 3, true);
	assert_entry(SPAN(loops_back), 2, true);
	assert_int_equal(assert_entry(SPAN(loses_size), 0, true).size, REGISTER_DI);
}

static void a_process_with_a_shadow_stack_gets_no_site_on_a_call(void **state)
{
	struct sites sites = { .keeps_off_calls = true };
	const struct span function = SPAN(moves_sp);

	assert_int_equal(
		sites_add_entry(&sites, &code, function, (union site_shape){ .cookie = 0 }),
		function.start);
	free(sites.all);
}

/* Of a function that takes a size. Empty if they cannot be chosen. */
static struct sites results_of(struct span span, bool in_one_trap)
{
	struct flow_bounds bounds;
	struct flow_graph graph;
	const struct allocating_function function = {
		&code, &graph, span, { { .size = REGISTER_DI } }
	};
	struct sites sites = { 0 };

	flow_bounds_init(&bounds, &code);

	bool added = flow_graph_build(&graph, &code, &bounds, span.start) &&
		     (in_one_trap ? sites_add_single_trap(&sites, &function)
				  : sites_add_results(&sites, &function, span.start));

	assert_int_equal(added, sites.count > 0);
	free(graph.nodes);
	flow_bounds_deinit(&bounds);
	return sites;
}

static union site_shape shape_at(const struct sites *sites, const char *label)
{
	for (size_t i = 0; i < sites->count; i++)
		if (sites->all[i].file_offset == elf_file_offset(code.elf, address_of(label)))
			return sites->all[i].shape;
	fail();
	return (union site_shape){ .cookie = 0 };
}

static union site_shape only_site(struct span function, const char *label)
{
	struct sites sites = results_of(function, false);
	union site_shape shape = shape_at(&sites, label);

	assert_int_equal(sites.count, 1);
	free(sites.all);
	return shape;
}

static void one_trap_where_the_size_survives(void **state)
{
	struct sites sites = results_of(SPAN(like_malloc), true);
	union site_shape fast = shape_at(&sites, malloc_fast);

	assert_int_equal(sites.count, 3); /* the path that fails needs none */
	assert_true(fast.kind == SITE_RESULT && fast.size && fast.pointer == REGISTER_AX);
	assert_int_equal(fast.cfa_offset, 16);
	assert_int_equal(shape_at(&sites, malloc_slow).kind, SITE_ENTRY);
	assert_int_equal(shape_at(&sites, malloc_got).size, NO_REGISTER);
	free(sites.all);
}

static void no_call_passes_two_result_sites(void **state)
{
	assert_int_equal(only_site(SPAN(with_join), join_site).kind, SITE_RESULT);
}

static void a_branch_serves_for_one_of_its_ways(void **state)
{
	const unsigned not_equal = SITE_IF | 5;
	struct sites sites = results_of(SPAN(forks_at_the_end), false);
	union site_shape shape = shape_at(&sites, last_branch);

	assert_true(shape.condition == not_equal && shape.pointer == REGISTER_R11 &&
		    !shape.stepped);
	assert_int_equal(sites.count, 2); /* with the return of the function that it jumps to */
	free(sites.all);
	assert_true(only_site(SPAN(ends_in_a_loop), loop_return).stepped);
}

static void every_kind_of_exit_is_found(void **state)
{
	assert_int_equal(only_site(SPAN(clears), clearing_jump).pointer, REGISTER_DI);
	assert_int_equal(only_site(SPAN(computed_jump), computed_jump + 2).kind, SITE_TAIL_CALL);
	assert_int_equal(only_site(SPAN(switches), case_return).pointer, REGISTER_AX);
	assert_int_equal(results_of(SPAN(far_return), false).count, 0);
}

/* Reading each callee at each call would use up what a file is allowed. */
static void a_callee_is_read_once(void **state)
{
	assert_true(only_site(SPAN(calls_most), calls_most_end - 1).stepped);
}

static void a_frame_is_followed_without_call_frame_information(void **state)
{
	union site_shape shape = only_site(SPAN(bare), bare_site);

	assert_true(shape.cfa_offset == 48 && shape.fp_offset == -16 && !shape.cfa_from_fp);
}

static void what_an_entry_jumps_to_is_the_allocators(void **state)
{
	struct span entry = SPAN(jumps_to_core);
	struct spans spans = { 0 };

	jump_targets_add_nearby(&spans, &code, entry);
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

RUN_TESTS(TEST(entries_go_to_emulated_instructions_where_no_debugger_stops),
	  TEST(entries_are_stepped_where_that_is_not_safe),
	  TEST(a_process_with_a_shadow_stack_gets_no_site_on_a_call), TEST(a_callee_is_read_once),
	  TEST(one_trap_where_the_size_survives), TEST(no_call_passes_two_result_sites),
	  TEST(a_branch_serves_for_one_of_its_ways), TEST(every_kind_of_exit_is_found),
	  TEST(a_frame_is_followed_without_call_frame_information),
	  TEST(what_an_entry_jumps_to_is_the_allocators),
	  TEST(a_release_that_only_jumps_to_another_gets_no_probe))
