/* Scenes in which the program's own unwinder has to get through a gate. */
#include "target.h"

#include <csetjmp>
#include <csignal>
#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <new>
#include <pthread.h>
#include <ucontext.h>
#include <unwind.h>

#ifdef BY_HEADERS
/* Has libgcc's unwinder go by the program headers, as it does where the C library lacks this. */
extern "C" int _dl_find_object(void *address, dl_find_object *found) noexcept
{
	auto match = [](dl_phdr_info *file, size_t size, void *context) {
		auto *found = static_cast<dl_find_object *>(context);
		int holds = 0;

		found->dlfo_eh_frame = nullptr;
		for (auto *at = file->dlpi_phdr; at < file->dlpi_phdr + file->dlpi_phnum; at++) {
			uintptr_t start = file->dlpi_addr + at->p_vaddr;

			if (at->p_type == PT_LOAD)
				holds |= (uintptr_t)found->dlfo_map_start - start < at->p_memsz;
			if (at->p_type == PT_GNU_EH_FRAME)
				found->dlfo_eh_frame = (void *)start;
		}
		return holds;
	};

	found->dlfo_map_start = address;
	return dl_iterate_phdr(match, found) ? 0 : -1;
}
#endif

/* Stepping: a handler unwinds the stack after every instruction of a round of calls. */

enum { TRAP_FLAG = 0x100, DWARF_BX = 3, DWARF_BP = 6, MARK = 0x5eed, SMALL = 8, LARGE = 30000 };

extern "C" const char after_round[];
static long steps, steps_in_gates, short_walks;

/* The registers that the frame at after_round had must have come through, too. */
static _Unwind_Reason_Code visit_frame(_Unwind_Context *frame, void *is_whole)
{
	if (_Unwind_GetIP(frame) != (uintptr_t)after_round)
		return _URC_NO_REASON;
	*static_cast<bool *>(is_whole) = _Unwind_GetGR(frame, DWARF_BX) == MARK &&
					 _Unwind_GetGR(frame, DWARF_BP) == MARK + 1;
	return _URC_END_OF_STACK;
}

static uintptr_t gates[8][2];

static void find_gates()
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512], *end;

	for (size_t count = 0; fgets(line, sizeof(line), maps);) {
		if (!strstr(line, "allocbpf-gate"))
			continue;
		gates[count][0] = strtoul(line, &end, 16);
		gates[count++][1] = strtoul(end + 1, nullptr, 16);
	}
	fclose(maps);
}

static bool is_in_gate(uintptr_t pc)
{
	bool found = false;

	for (const auto &gate : gates)
		found |= pc >= gate[0] && pc < gate[1];
	return found;
}

/* The jumps through which a static program calls memcpy have no call frame information. Whether a
 * realloc gets to one depends on what lies beside its block. */
static bool is_linker_stub(uintptr_t pc)
{
	return !is_in_gate(pc) && ((const uint8_t *)pc)[0] == 0xff &&
	       ((const uint8_t *)pc)[1] == 0x25;
}

static void on_step(int number, siginfo_t *info, void *context)
{
	greg_t *registers = static_cast<ucontext_t *>(context)->uc_mcontext.gregs;
	uintptr_t pc = registers[REG_RIP];
	bool is_whole = false;

	if (pc == (uintptr_t)after_round) {
		registers[REG_EFL] &= ~TRAP_FLAG;
		return;
	}
	_Unwind_Backtrace(visit_frame, &is_whole);
	steps++;
	short_walks += !is_whole && !is_linker_stub(pc);
	steps_in_gates += is_in_gate(pc);
}

SITE static void call_each_entry(size_t size)
{
	void *block;

	free(use(realloc(use(malloc(size)), size + 100)));
	free(use(realloc(use(nullptr), size)));
	free(use(calloc(1, size)));
	free(use(memalign(64, size)));
	require(!posix_memalign(&block, 64, size));
	free(use(block));
	delete[] static_cast<char *>(use(new char[size]));
	operator delete(use(operator new(size, std::nothrow)));
}

SITE static void call_two_entries(size_t size)
{
	operator delete(use(operator new(size)));
	free(use(realloc(use(nullptr), size)));
}

extern "C" void step_through_round(void (*round)(size_t size), size_t size);
__asm__(".text; step_through_round: .cfi_startproc\n"
	"push %rbx; push %rbp; push %rax; .cfi_def_cfa_offset 32\n"
	"mov $0x5eed, %ebx; lea 1(%rbx), %ebp; mov %rdi, %rax; mov %rsi, %rdi\n"
	"pushf; orq $0x100, (%rsp); popf; call *%rax\n"
	"after_round: pop %rax; pop %rbp; pop %rbx; ret; .cfi_endproc");

/* With a mean of some KiB, the small blocks take the quick paths and the large ones the slow. */
static void step(long unused)
{
	struct sigaction action = {};

	action.sa_sigaction = on_step;
	action.sa_flags = SA_SIGINFO;
	sigaction(SIGTRAP, &action, nullptr);
	find_gates();
	call_each_entry(SMALL);
	call_each_entry(LARGE);
	step_through_round(call_each_entry, SMALL);
	step_through_round(call_two_entries, LARGE);
	dprintf(STDOUT_FILENO, "steps %ld %ld %ld\n", steps, steps_in_gates, short_walks);
}

/* Failing: a new_handler leaves operator new in each of the ways that there are. */

static volatile size_t too_much = (size_t)1 << 60;
static int handled, destroyed;
static jmp_buf back;

struct counted {
	~counted()
	{
		destroyed++;
	}
};

SITE static void *fail(void *unused)
{
	counted guard;

	return use(new char[too_much]);
}

static void fail_and_catch(std::new_handler handler)
{
	std::set_new_handler(handler);
	try {
		fail(nullptr);
		abort();
	} catch (const std::bad_alloc &) {
	}
}

SITE static void in_handler()
{
	use(malloc(100));
	handled++;
}

SITE static void afterwards()
{
	use(new char[1000]);
}

static void fail_in_each_way(long with_longjmp)
{
	pthread_t thread;

	fail_and_catch([] { in_handler(), throw std::bad_alloc(); });
	afterwards();
	fail_and_catch([] { in_handler(), std::set_new_handler(nullptr); });
	afterwards();
	std::set_new_handler([] { in_handler(), pthread_cancel(pthread_self()), pause(); });
	require(!pthread_create(&thread, nullptr, fail, nullptr) && !pthread_join(thread, nullptr));
	afterwards();
	std::set_new_handler([] { in_handler(), longjmp(back, 1); });
	if (with_longjmp && !setjmp(back))
		use(new char[too_much]);
	afterwards();
	require(handled == 3 + with_longjmp && destroyed == 3);
}

static void throw_later(long unused)
{
	fail_and_catch([] { say_and_wait("inside\n"), throw std::bad_alloc(); });
	require(destroyed == 1);
}

int main(int argc, char **argv)
{
	static const scene scenes[] = {
		{ "step", step, nullptr },
		{ "fail", fail_in_each_way, nullptr },
		{ "throw-later", throw_later, nullptr },
		{},
	};

	return play(scenes, argv);
}
