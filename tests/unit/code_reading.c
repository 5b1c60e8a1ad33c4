/* Rules for frames, read from code that has no call frame information. */
#include "unit.h"

#include "user/binary/cfi.h"
#include "user/binary/epilogue.h"
#include "user/binary/frame_rules.h"
#include "user/binary/prologue.h"

#include <fcntl.h>

__asm__(".text\nsamples: helper: ret\n"
	"plain: push %rbp; push %rbx; sub $24, %rsp; call helper\n"
	"plain_return: test %eax, %eax; jne 1f; call helper; 1: add $24, %rsp; pop %rbx; pop %rbp; "
	"ret\n"
	"endless: push %rax; call helper; endless_return: jmp endless_return\n"
	"syscall; leaf_return: xor %eax, %eax; ret\n"
	"call helper; moved_return: mov 8(%rsp), %rbp; add $24, %rsp; ret\n"
	"call helper; unsaved_return: mov %rbp, 8(%rsp); mov %rax, %rbp; jmp moved_return\n"
	"call helper; alloca_return: sub %rax, %rsp; call helper; leave; ret\n"
	"call helper; closing_return: syscall; pop %rbx; ret\n"
	"call helper; tail_return: pop %rbx; jmp *%rax\n"
	"call helper; switch_return: add $16, %rsp; jmp *%rax\n"
	"call helper; popping_return: leave; pop %rcx; lea (%rsp,%rbx,8), %rsp; push %rcx; ret\n"
	"call endless; final_return: add $8, %rsp; ret\n"
	"call helper; lost_return: mov (%rax), %rsp; ret\n"
	"in_prologue: push %rbp; call helper; pop %rbp; ret\n"
	"probes: push %rbx; 1: sub $4096, %rsp; cmp %r11, %rsp; jne 1b; call helper; "
	"probes_return: ud2\n"
	"pops: pop %rax; push %rdi; push %rax; call helper; pops_return: ud2\n"
	"realigns: lea 8(%rsp), %r10; and $-64, %rsp; push -8(%r10); push %rbp; mov %rsp, %rbp\n"
	"push %rbx; push %r10; call helper; realigns_return: pop %r10; leave; lea -8(%r10), %rsp; "
	"ret\n"
	"samples_end:");
extern const uint8_t samples[], plain[], plain_return[], endless[], endless_return[], leaf_return[],
	moved_return[], unsaved_return[], alloca_return[], closing_return[], tail_return[],
	switch_return[], popping_return[], final_return[], lost_return[], in_prologue[], probes[],
	probes_return[], pops[], pops_return[], realigns[], realigns_return[], samples_end[];

static struct code_bytes sample_code(void)
{
	return (struct code_bytes){ samples, (uintptr_t)samples,
				    (uintptr_t)samples_end - (uintptr_t)samples, NULL };
}

static void rules_are_read_from_epilogues(void **state)
{
	const struct code_bytes code = sample_code();
	const struct {
		const uint8_t *next;
		bool in_call;
		enum epilogue outcome;
		union rule rule;
	} cases[] = {
		{ plain_return,
		  true,
		  EPILOGUE_FOUND,
		  { .cfa_offset = 48, .fp_offset = -16, .kind = RULE_FROM_SP } },
		{ moved_return,
		  true,
		  EPILOGUE_FOUND,
		  { .cfa_offset = 32, .fp_offset = -24, .kind = RULE_FROM_SP } },
		{ unsaved_return,
		  true,
		  EPILOGUE_FOUND,
		  { .cfa_offset = 32, .fp_offset = 0, .kind = RULE_FROM_SP } },
		{ alloca_return, true, EPILOGUE_FOUND, FRAME_POINTER_RULE },
		{ popping_return, true, EPILOGUE_FOUND, FRAME_POINTER_RULE },
		{ closing_return,
		  true,
		  EPILOGUE_FOUND,
		  { .cfa_offset = 16, .fp_offset = 0, .kind = RULE_FROM_SP } },
		{ tail_return,
		  true,
		  EPILOGUE_FOUND,
		  { .cfa_offset = 16, .fp_offset = 0, .kind = RULE_FROM_SP } },
		{ leaf_return, false, EPILOGUE_FOUND, RULE_AT_ENTRY },
		{ in_prologue, false, EPILOGUE_FOUND, RULE_AT_ENTRY },
		{ switch_return, true, EPILOGUE_UNKNOWN, { .word = 0 } },
		{ endless_return, true, EPILOGUE_NONE, { .word = 0 } },
		{ final_return, true, EPILOGUE_NONE, { .word = 0 } },
		{ lost_return, true, EPILOGUE_SWITCHES, { .word = 0 } },
		{ realigns_return, true, EPILOGUE_ELSEWHERE, { .word = 0 } },
	};
	union rule rule;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(
			epilogue_find(&code, (uintptr_t)cases[i].next, cases[i].in_call, &rule),
			cases[i].outcome);
		if (cases[i].outcome == EPILOGUE_FOUND)
			assert_int_equal(rule.word, cases[i].rule.word);
	}
}

static void rules_are_read_from_prologues(void **state)
{
	const struct code_bytes code = sample_code();
	const struct {
		const uint8_t *start, *return_address;
		enum prologue outcome;
		union rule rule;
	} cases[] = {
		{ plain,
		  plain_return,
		  PROLOGUE_FOUND,
		  { .cfa_offset = 48, .fp_offset = -16, .kind = RULE_FROM_SP } },
		{ endless,
		  endless_return,
		  PROLOGUE_FOUND,
		  { .cfa_offset = 16, .fp_offset = 0, .kind = RULE_FROM_SP } },
		{ realigns,
		  realigns_return,
		  PROLOGUE_FOUND,
		  { .cfa_offset = -16, .fp_offset = 0, .kind = RULE_REALIGNED } },
		{ plain, endless_return, PROLOGUE_UNREACHED, { .word = 0 } },
		{ probes, probes_return, PROLOGUE_LOST, { .word = 0 } },
		{ pops, pops_return, PROLOGUE_LOST, { .word = 0 } },
		{ switch_return, plain_return, PROLOGUE_UNKNOWN, { .word = 0 } },
	};
	union rule rule;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(prologue_find(&code, (uintptr_t)cases[i].start,
					       (uintptr_t)cases[i].return_address - 1, &rule),
				 cases[i].outcome);
		if (cases[i].outcome == PROLOGUE_FOUND)
			assert_int_equal(rule.word, cases[i].rule.word);
	}
}

struct comparison {
	struct cfi *cfi;
	uint64_t random;
	size_t calls, found;
};

/* At one call, chosen at random, of a tenth of the functions. */
static void compare_with_cfi(struct comparison *comparison, const struct symbol *symbol)
{
	struct code_bytes code = code_bytes_of_segment(comparison->cfi->elf, symbol->address);
	uint64_t chosen = 0, seen = 0;
	struct instruction at;

	if (symbol->type != STT_FUNC || random_below(&comparison->random, 10))
		return;
	for (uint64_t into = 0;
	     into < symbol->size && code_bytes_decode(&code, symbol->address + into, &at);
	     into += at.length)
		if (at.flow == FLOW_CALL && !random_below(&comparison->random, ++seen))
			chosen = at.address + at.length - 1;

	union rule stated = cfi_stated_rule(comparison->cfi, chosen),
		   read = frame_rule_from_prologue(comparison->cfi, chosen);

	/* A register that points into the frame serves as well as the stack pointer. */
	if (!chosen || stated.kind > RULE_FROM_FP ||
	    (read.kind == RULE_FROM_FP && stated.kind == RULE_FROM_SP))
		return;
	comparison->calls++;
	comparison->found += read.word != 0;
	if (read.word)
		assert_int_equal(read.word, stated.word);
}

static void prologues_agree_with_the_cfi_of_real_files(void **state)
{
	const char *const paths[] = { "/usr/bin/perl", "/usr/lib/x86_64-linux-gnu/libc.so.6",
				      "/usr/lib/x86_64-linux-gnu/libstdc++.so.6" };

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		SCOPED_FD int fd = open(paths[i], O_RDONLY);
		SCOPED_ELF Elf *elf = elf_file_open(fd);
		struct comparison comparison = { .cfi = cfi_open(fd), .random = 1 };

		for_each_symbol(each, elf)
			compare_with_cfi(&comparison, &each.symbol);
		assert_true(comparison.calls > 50 && comparison.found > comparison.calls * 2 / 3);
		cfi_close(comparison.cfi);
	}
}

RUN_TESTS(TEST(rules_are_read_from_epilogues), TEST(rules_are_read_from_prologues),
	  TEST(prologues_agree_with_the_cfi_of_real_files))
