#include "user/symbols/answers.h"

#include <string.h>
#include <sys/socket.h>

/* An answer is its index and its count of sources, then for each a line, a function and a file.
 * A text is its length and its bytes. A count of 0 makes it a message of another kind,
 * which stands in the place of the index. A request for a file goes on with its attempt and its
 * path. */
enum message { MESSAGE_END, MESSAGE_LACK_OF_SPLIT, MESSAGE_REQUEST_FOR_SPLIT };

union fd_message {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(MAX_PASSED_FDS * sizeof(int))];
};

bool send_with_fds(int socket, void *bytes, size_t size, const int *fds, size_t count)
{
	union fd_message control = { .header = { 0, SOL_SOCKET, SCM_RIGHTS } };
	struct msghdr message = { .msg_iov = &(struct iovec){ bytes, size },
				  .msg_iovlen = 1,
				  .msg_control = &control };
	size_t passed = 0;

	for (size_t i = 0; i < count; i++)
		if (fds[i] >= 0)
			memcpy(CMSG_DATA(&control.header) + passed++ * sizeof(int), &fds[i],
			       sizeof(int));
	message.msg_controllen = control.header.cmsg_len = CMSG_LEN(passed * sizeof(int));
	return sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) == (ssize_t)size;
}

bool receive_with_fds(int socket, void *bytes, size_t size, int *fds, size_t count)
{
	union fd_message control;
	struct msghdr message = {
		.msg_iov = &(struct iovec){ bytes, size },
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};

	if (recvmsg(socket, &message, 0) != (ssize_t)size || message.msg_flags & MSG_CTRUNC)
		return false;
	for (size_t i = 0, next = 0; i < count; i++)
		if (fds[i] >= 0)
			memcpy(&fds[i], CMSG_DATA(&control.header) + next++ * sizeof(int),
			       sizeof(int));
	return true;
}

static void write_number(FILE *stream, uint32_t number)
{
	fwrite(&number, sizeof(number), 1, stream);
}

static void write_text(FILE *stream, const char *text)
{
	size_t length = text ? strnlen(text, MAX_TEXT_BYTES) : 0;

	write_number(stream, length);
	if (length)
		fwrite(text, 1, length, stream);
}

void answers_write(void *stream, size_t index, const struct source *sources, size_t count)
{
	write_number(stream, index);
	write_number(stream, count);
	for (size_t i = 0; i < count; i++) {
		write_number(stream, sources[i].line);
		write_text(stream, sources[i].function);
		write_text(stream, sources[i].file);
	}
}

void answers_write_end(FILE *stream)
{
	answers_write(stream, MESSAGE_END, NULL, 0);
}

void answers_write_lack_of_split(void *stream)
{
	answers_write(stream, MESSAGE_LACK_OF_SPLIT, NULL, 0);
}

int answers_request_split(void *stream, const char *path, uint32_t attempt)
{
	int fd;

	answers_write(stream, MESSAGE_REQUEST_FOR_SPLIT, NULL, 0);
	write_number(stream, attempt);
	write_text(stream, path);
	return !fflush(stream) && receive_with_fds(fileno(stream), &fd, sizeof(fd), &fd, 1) ? fd
											    : -1;
}

static bool read_number(FILE *stream, uint32_t *number)
{
	return fread(number, sizeof(*number), 1, stream) == 1;
}

static bool read_text(FILE *stream, const char **text)
{
	uint32_t length;

	if (!read_number(stream, &length) || length > MAX_TEXT_BYTES)
		return false;
	if (!length)
		return true;

	char *bytes = xcalloc(length + 1, 1);

	*text = bytes;
	return fread(bytes, length, 1, stream) == 1;
}

static bool read_answer(FILE *stream, const struct lookup *lookup, uint32_t index, uint32_t count)
{
	struct source sources[MAX_INLINE_DEPTH] = { 0 };
	bool whole = true;

	for (uint32_t i = 0; whole && i < count; i++)
		whole = read_number(stream, &sources[i].line) &&
			read_text(stream, &sources[i].function) &&
			read_text(stream, &sources[i].file);
	if (whole)
		lookup->answer(lookup->context, index, sources, count);
	for (uint32_t i = 0; i < count; i++) {
		free((char *)sources[i].function);
		free((char *)sources[i].file);
	}
	return whole;
}

static bool serve_request(FILE *stream, const struct lookup *lookup)
{
	SCOPED const char *path = NULL;
	uint32_t attempt;

	if (!read_number(stream, &attempt) || !read_text(stream, &path) || !lookup->open_split)
		return false;

	SCOPED_FD int fd = lookup->open_split(lookup->context, path, attempt);

	return send_with_fds(fileno(stream), &fd, sizeof(fd), &fd, 1);
}

bool answers_read(FILE *stream, const struct lookup *lookup)
{
	size_t left = lookup->count;
	uint32_t index, count;
	bool is_sound = true;

	while (is_sound && read_number(stream, &index) && read_number(stream, &count)) {
		if (count)
			is_sound = left-- && index < lookup->count && count <= MAX_INLINE_DEPTH &&
				   read_answer(stream, lookup, index, count);
		else if (index == MESSAGE_REQUEST_FOR_SPLIT)
			is_sound = serve_request(stream, lookup);
		else if (index == MESSAGE_LACK_OF_SPLIT && lookup->lack_split)
			lookup->lack_split(lookup->context);
		else
			return index == MESSAGE_END;
	}
	return false;
}
