/* Opening files whose names came from a traced process, which may have put a device, a pipe or a
 * link out of its container at that name. allocbpf runs as root, so it opens only regular files. */
#pragma once

/* Opens a regular file for reading, and returns its descriptor. Returns -1 for any other kind of
 * file without really opening it, because opening a device may have side effects and opening a pipe
 * may block. */
int open_regular(int directory, const char *path);

/* Like open_regular(), but PATH and every symbolic link on the way are resolved as if the directory
 * ROOT were "/". */
int open_regular_under(int root, const char *path);

/* A path by which this process can open FD again. */
struct fd_path {
	char text[32];
};

struct fd_path path_of_fd(int fd);
