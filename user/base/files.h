/* Opening files whose names came from a traced process, which may have put a device, a pipe or a
 * link out of its container at that name. allocbpf runs as root, so it opens only regular files. */
#pragma once

/* Opens a regular file for reading; -1 for anything else, which is never really opened, as a
 * device or a pipe might act on that or block. */
int open_regular(int directory, const char *path);

/* The same, with ROOT as the root of PATH and of every link on the way. */
int open_regular_under(int root, const char *path);

/* A path by which this process can open FD again. */
struct fd_path {
	char text[32];
};

struct fd_path path_of_fd(int fd);
