/* Frames without CFI that mislead a guess. Each block's size says which it came through.
 *
 * The program keeps frame pointers, so following one from a frame that keeps none skips a caller
 * and still gets to main. With -DPLUGIN this is a library for the scene "plugin". */
#include "target.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <sys/mman.h>

static size_t size;

SITE static void leaf(void)
{
	use(malloc(size));
}

#ifdef PLUGIN
void plugged(void);
void plugged(void)
{
	size = 100;
	leaf();
	use(NULL);
}
#else
typedef void calling(void (*callee)(void));

#define CODE(name, text)                                       \
	__asm__(".text\n" #name ": " text "\n" #name "_end:"); \
	extern const char name[], name##_end[] /* NOLINT(bugprone-macro-parentheses) */

#define COMPUTED_JUMP "lea 1f(%rip), %rax; jmp *%rax; int3; 1:"

CODE(frameless, "sub $8, %rsp; call *%rdi; add $8, %rsp; ret");
CODE(larger, "sub $40, %rsp; call *%rdi; add $40, %rsp; ret");
CODE(obscure, "sub $40, %rsp; call *%rdi;" COMPUTED_JUMP "add $40, %rsp; ret");
CODE(framed, "push %rbp; mov %rsp, %rbp; sub $256, %rsp; call *%rdi; leave; ret");
CODE(framed_obscure, "push %rbp; mov %rsp, %rbp; call *%rdi;" COMPUTED_JUMP "leave; ret");

CODE(named, "sub $40, %rsp; call *%rdi;" COMPUTED_JUMP "add $40, %rsp; ret");
__asm__(".type named, @function; .size named, named_end - named");

/* Their calls never return. What follows is the end of a frame as large as theirs and their
 * caller's. */
CODE(final_direct, "sub $8, %rsp; call *%rdi; add $16, %rsp; pop %rbp; ret");
CODE(final_computed, "sub $8, %rsp; call *%rdi; add $16, %rsp; pop %rbp; ret");

static jmp_buf way_back;

SITE static void leaf_that_leaves(void)
{
	leaf();
	longjmp(way_back, 1);
}

SITE static void middle(calling *code, void (*callee)(void))
{
	code(callee);
	use(NULL);
}

SITE static void direct_middle(calling *unused, void (*callee)(void))
{
	((calling *)final_direct)(callee);
	use(NULL);
}

/* Leaves return addresses where the next frames will be. */
SITE static void litter(int depth)
{
	if (depth)
		litter(depth - 1);
	use(NULL);
}

SITE static void outer(size_t bytes, const void *code)
{
	void (*volatile through)(calling *, void (*)(void)) = middle;

	size = bytes;
	litter(20);
	if (setjmp(way_back))
		return;
	if (code == final_direct)
		direct_middle(NULL, leaf_that_leaves);
	else if (code == final_computed)
		middle((calling *)code, leaf_that_leaves);
	else
		through((calling *)code, leaf);
	use(NULL);
}

static char *generated;

#define GENERATE(name, slot) memcpy(generated + 64L * (slot), name, name##_end - (name))

static void map_code(long unused)
{
	generated = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

SITE static void all(long unused)
{
	outer(101, GENERATE(frameless, 0));
	outer(102, GENERATE(obscure, 1));
	outer(103, GENERATE(framed, 2));
	outer(104, GENERATE(framed_obscure, 3));
	outer(105, named);
	outer(106, obscure);
	outer(107, final_direct);
	outer(108, final_computed);
	say_and_wait("learnt\n");
	outer(109, GENERATE(obscure, 1));
	outer(110, GENERATE(larger, 0));
	use(NULL);
}

SITE static void run_plugin(void)
{
	void *plugin = dlopen("./plugin.so", RTLD_NOW);

	unlink("./plugin.so");
	((void (*)(void))dlsym(plugin, "plugged"))();
	dlclose(plugin);
}

SITE static void plugin(long unused)
{
	run_plugin();
	use(NULL);
}

int main(int argc, char **argv)
{
	static const struct scene scenes[] = {
		{ "all", all, map_code },
		{ "plugin", plugin, NULL },
		{ NULL, NULL, NULL },
	};

	return play(scenes, argv);
}
#endif
