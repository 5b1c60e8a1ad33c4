#include "user/guard/protocol.h"

#include <sys/socket.h>
#include <sys/stat.h>

bool guarded_file_is_in(const struct guarded_file *file, const struct process *process,
			const struct mapping *mapping)
{
	if (mapping->inode != file->inode)
		return false;

	SCOPED_FD int fd = mapping_open(process, mapping);
	struct stat status;

	return !fstat(fd, &status) && (uint64_t)status.st_size == file->size;
}

void notice_send(int socket, const struct notice *notice)
{
	send(socket, notice, sizeof(*notice), MSG_NOSIGNAL | MSG_DONTWAIT);
}

struct notice notice_of_error(struct error *error)
{
	struct notice notice = { .kind = error ? NOTICE_FAILURE : NOTICE_FINE };

	if (error) {
		snprintf(notice.cause, sizeof(notice.cause), "%s", error->cause);
		snprintf(notice.remedy, sizeof(notice.remedy), "%s", error->remedy);
	}
	error_destroy(error);
	return notice;
}
