/* Knowing entries by their names, and keeping probes out of restartable sequences. */
#include "unit.h"

#include "user/allocators/detect.h"

#include <fcntl.h>
#include <link.h>

/* It pops a block off a list. Inside the critical section is a branch at which the result is in a
 * register already, and the abort handler leads to a return of its own. */
__asm__(".text; .globl restarting_malloc, restarting_free\n"
	".type restarting_malloc, @function; .type restarting_free, @function\n"
	"restarting_malloc: .cfi_startproc\n"
	"mov %rdi, %r8; test %rdi, %rdi; js 1f; lea descriptor(%rip), %rcx; mov %rcx, (%rdx)\n"
	"critical_start: mov (%rsi), %rax; test %rax, %rax; je critical_end\n"
	"mov (%rax), %rcx; mov %rcx, (%rsi)\n"
	"critical_end: ret\n"
	"1: xor %eax, %eax; ret\n"
	"aborted: mov 8(%rsi), %rax; aborted_return: ret\n"
	".cfi_endproc; .size restarting_malloc, . - restarting_malloc\n"
	"restarting_free: .cfi_startproc; ret; .cfi_endproc; .size restarting_free, 1\n"
	".pushsection __rseq_cs, \"aw\"; .balign 32\n"
	"descriptor: .quad 0, critical_start, critical_end - critical_start, aborted\n"
	".popsection");
extern const char critical_start[], critical_end[], aborted_return[];

static uint64_t offset_of(Elf *elf, const char *label)
{
	return elf_file_offset(elf, (uintptr_t)label - _r_debug.r_map->l_addr);
}

static size_t count_between(const struct sites *sites, uint64_t start, uint64_t end)
{
	size_t count = 0;

	for (size_t i = 0; i < sites->count; i++)
		count += span_holds((struct span){ start, end }, sites->all[i].file_offset);
	return count;
}

static void no_probe_lies_in_a_critical_section(void **state)
{
	SCOPED_FD int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	SCOPED_ELF Elf *elf = elf_file_open(self);
	const uint64_t start = offset_of(elf, critical_start), end = offset_of(elf, critical_end);
	const uint64_t other_end = offset_of(elf, aborted_return);
	struct allocator_probes probes;

	allocator_probes_find(self, "self", &(struct allocator_choice){ .prefix = "restarting_" },
			      &probes);
	assert_null(probes.unprobed);
	for (int plain = 0; plain < 2; plain++) {
		const struct sites *sites = plain ? &probes.plain : &probes.tuned;

		assert_int_equal(count_between(sites, start, end), 0);
		assert_int_equal(count_between(sites, end, end + 1), 1);
		assert_int_equal(count_between(sites, other_end, other_end + 1), 1);
	}
	allocator_probes_deinit(&probes);
}

static void a_token_changes_no_argument(void **state)
{
	for_each_entry(entry) {
		const struct entry *expected = entry->flags & ENTRY_PREFIXED ? NULL : entry;
		SCOPED char *as_argument = xasprintf("__alloc_token_%s", entry->name);
		SCOPED char *in_name = xasprintf("__alloc_token_40_%s", entry->name);

		assert_ptr_equal(entry_named(entry->name).entry, expected);
		assert_ptr_equal(entry_named(as_argument).entry, expected);
		assert_ptr_equal(entry_named(in_name).entry, expected);
	}
}

static void one_name_under_two_prefixes_may_be_two_entries(void **state)
{
	assert_int_equal(entry_named("scalable_aligned_realloc").entry->size, 2);
	assert_int_equal(entry_named("rpaligned_realloc").entry->size, 3);
	assert_null(entry_named("aligned_realloc").entry);
}

RUN_TESTS(TEST(no_probe_lies_in_a_critical_section), TEST(a_token_changes_no_argument),
	  TEST(one_name_under_two_prefixes_may_be_two_entries))
