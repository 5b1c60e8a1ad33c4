/* Reading the small text files of /proc.
 *
 * DIRECTORY and PATH are as for openat(). A process may end while its files are read, so a file
 * that is missing or empty is never an error here: it yields an empty value. */
#pragma once

#include "bpf/abi/stacks.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* NULL if it cannot be opened. */
FILE *proc_open(int directory, const char *path);

/* Reads a process's or thread's name from a comm file. Returns false, and leaves NAME empty, if the
 * file cannot be read. */
bool proc_read_name(int directory, const char *path, char name[THREAD_NAME_SIZE]);

/* Fields of a stat file, counted from 1. */
enum stat_field { STAT_FLAGS = 9, STAT_START_TIME = 22 };

/* Reads one number from a stat FILE, which may be NULL, and closes the file. Returns OTHERWISE if
 * the number cannot be read. */
uint64_t proc_stat_field(FILE *file, enum stat_field number, uint64_t otherwise);

/* A line of /proc/PID/cgroup: the place of a process in one hierarchy. */
struct cgroup_line {
	const char *controllers; /* with commas between them; empty for version 2 */
	const char *path;
	char text[2 * PATH_MAX]; /* the line itself, which the two members above point into */
};

/* Reads the next line. False at the end, and if FILE is NULL. */
bool proc_next_cgroup(FILE *file, struct cgroup_line *line);

/* All of a status FILE, which may be NULL, as text to be freed; empty if it cannot be read. Closes
 * the file. */
char *proc_read_status(FILE *file);

/* What follows "\nKEY:" in such a TEXT, up to the end of the text; or "". The kernel escapes the
 * newlines in a process's name, so a line cannot be forged. */
const char *status_value(const char *text, const char *key);

bool status_has_shadow_stack(const char *text);

/* Returns the last number on the line of TEXT that has this KEY, or 0 if there is none. */
uint64_t status_number(const char *text, const char *key, int base);
