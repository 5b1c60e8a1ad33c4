/* Names that could be taken for syntax. The tests write theirs over the placeholders in the built
 * program, as no compiler would take them. */
#include "target.h"

#include <pthread.h>
#include <sys/mman.h>

#define PLACEHOLDER(number)                                                     \
	extern "C" SITE void placeholder_for_the_name_of_function_##number##_() \
	{                                                                       \
		use(malloc(100000 + (number)));                                 \
	}

#define EACH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define CALL(number) placeholder_for_the_name_of_function_##number##_();

static char **arguments;

#line 1 "placeholder_for_the_name_of_the_source_file"
EACH(PLACEHOLDER)

static void *work(void *)
{
	FILE *program = fopen(arguments[0], "r");

	pthread_setname_np(pthread_self(), arguments[1]);
	EACH(CALL)
	[]() SITE { use(malloc(200000)); }();
	return use(mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE, fileno(program), 0));
}

int main(int, char **argv)
{
	pthread_t thread;

	arguments = argv;
	require(!pthread_create(&thread, nullptr, work, nullptr));
	return pthread_join(thread, nullptr);
}
