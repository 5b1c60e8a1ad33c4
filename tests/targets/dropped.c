/* Live code with a large function that the linker drops. Its DWARF stays behind at address 0, and
 * reaches over all of the program. */
#include "target.h"

#define FOUR(code) code code code code
#define MANY(code) FOUR(FOUR(FOUR(FOUR(code))))

__attribute__((always_inline)) static inline void dead_inline(volatile long *place)
{
	place[100] = place[200] + place[300];
	place[400] = place[500] + place[600];
}

/* Without -ffunction-sections, these two share a section, and the second is not at its start. */
void dead_first(volatile long *place);
__attribute__((section(".text.dead"))) void dead_first(volatile long *place)
{
	FOUR(FOUR(dead_inline(place);))
}

void dead_second(volatile long *place);
__attribute__((section(".text.dead"))) void dead_second(volatile long *place)
{
	MANY(dead_inline(place);)
}

__attribute__((always_inline)) static inline void live_inline(void)
{
	use(malloc(100)); /* in live_inline */
}

SITE static void live(void)
{
	live_inline(); /* in live */
}

int main(void)
{
	say_and_wait("ready\n");
	live(); /* in main */
	say_and_wait("done\n");
	return 0;
}
