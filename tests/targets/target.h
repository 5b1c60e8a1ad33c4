/* What the programs that the tests trace have in common.
 *
 * Each says "ready", waits for a line, plays the scene that its first argument names, says "done",
 * and ends after another line. With NOW in the environment it waits for nothing. None of this
 * allocates. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A real frame under its own name. */
#ifdef __clang__
#define SITE __attribute__((noinline))
#else
#define SITE __attribute__((noipa))
#endif

/* Hides a block from the optimiser, and keeps the call before it out of tail position. */
static inline void *use(void *block)
{
	__asm__ volatile("" : "+r"(block)::"memory");
	return block;
}

static inline void say(const char *line)
{
	if (write(STDOUT_FILENO, line, strlen(line)) < 0)
		_exit(70);
}

static inline void say_and_wait(const char *line)
{
	char c = 0;

	say(line);
	while (!getenv("NOW") && c != '\n' && read(STDIN_FILENO, &c, 1) == 1)
		;
}

/* With BURSTS in the environment, waits for a line once in LENGTH turns of a loop. The first time
 * comes early: until allocbpf has learnt a new stack, each call sends a copy of it. */
static inline void end_burst(long turn, long length)
{
	if (turn % length == 4 && getenv("BURSTS"))
		say_and_wait("resting\n");
}

static inline void require(int condition)
{
	if (!condition)
		abort();
}

struct scene {
	const char *name;
	void (*play)(long argument);
	void (*prepare)(long argument); /* before "ready"; may be NULL */
};

/* SCENES ends with one that has no name. */
static inline const struct scene *find_scene(const struct scene *scenes, const char *name)
{
	for (; name && scenes->name; scenes++)
		if (!strcmp(scenes->name, name))
			return scenes;
	_exit(64);
}

__attribute__((always_inline)) static inline int play(const struct scene *scenes, char **argv)
{
	long argument = argv[1] && argv[2] ? strtol(argv[2], NULL, 0) : 0;

	scenes = find_scene(scenes, argv[1]);
	if (scenes->prepare)
		scenes->prepare(argument);
	say_and_wait("ready\n");
	scenes->play(argument);
	say_and_wait("done\n");
	return 0;
}
