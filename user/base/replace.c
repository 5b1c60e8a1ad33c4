#include "user/base/replace.h"

#include "user/base/files.h"
#include "user/base/memory.h"
#include "user/base/text.h"
#include "user/base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

/* A file that is being written, beside the one that it is to replace. */
struct draft {
	int directory, fd;
	char *name;
	bool is_named; /* if possible not until it is whole, so that a kill leaves nothing */
};

static void draft_deinit(struct draft *draft)
{
	if (draft->is_named)
		unlinkat(draft->directory, draft->name, 0);
	close_scoped(&draft->fd);
	close_scoped(&draft->directory);
	free(draft->name);
}

static bool give_to_sudo_user(int fd)
{
	uint64_t user, group;

	/* Some file systems have no owners. The mode keeps the file private all the same. */
	return geteuid() || !parse_count(getenv("SUDO_UID") ?: "", &user) ||
	       !parse_count(getenv("SUDO_GID") ?: "", &group) || !fchown(fd, user, group) ||
	       errno != EDQUOT;
}

static bool draft_init(struct draft *draft, const char *path)
{
	SCOPED char *directory = xstrndup(path, path_name(path) - path);
	struct stat status;

	*draft = (struct draft){
		.fd = -1,
		.name = xasprintf(DRAFT_NAME("%d"), gettid()),
		.directory = open(*directory ? directory : ".", O_PATH | O_DIRECTORY | O_CLOEXEC),
	};
	if (draft->directory < 0)
		return false;
	if (!lstat(path, &status) && !S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) {
		errno = S_ISDIR(status.st_mode) ? EISDIR : EEXIST;
		return false;
	}
	unlinkat(draft->directory, draft->name, 0);
	draft->fd = openat(draft->directory, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
	if (draft->fd < 0 && errno == EOPNOTSUPP) {
		draft->fd = openat(draft->directory, draft->name,
				   O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
		draft->is_named = draft->fd >= 0;
	}
	return draft->fd >= 0;
}

static bool fill(const struct draft *draft, void (*write)(FILE *, const void *),
		 const void *context)
{
	SCOPED_FILE FILE *stream = fdopen(fcntl(draft->fd, F_DUPFD_CLOEXEC, 0), "w");

	if (!stream)
		return false;
	write(stream, context);
	return !fflush(stream) && !ferror(stream) && !fsync(draft->fd);
}

static bool publish(struct draft *draft, const char *name)
{
	draft->is_named =
		draft->is_named || !linkat(AT_FDCWD, path_of_fd(draft->fd).text, draft->directory,
					   draft->name, AT_SYMLINK_FOLLOW);
	if (!draft->is_named || renameat(draft->directory, draft->name, draft->directory, name))
		return false;
	draft->is_named = false;
	return true;
}

static struct error *failure(const char *path)
{
	bool is_full = errno == ENOSPC || errno == EDQUOT || errno == EFBIG;

	return error_from_errno(is_full ? "Free some space. Any earlier file there is still whole."
					: "Name a file in a directory that can be written to.",
				"cannot write %s", path);
}

struct error *file_replace(const char *path, void (*write)(FILE *, const void *),
			   const void *context)
{
	__attribute__((cleanup(draft_deinit))) struct draft draft;

	return draft_init(&draft, path) && fill(&draft, write, context) &&
			       give_to_sudo_user(draft.fd) && publish(&draft, path_name(path))
		       ? NULL
		       : failure(path);
}

struct error *file_check_replaceable(const char *path)
{
	__attribute__((cleanup(draft_deinit))) struct draft draft;

	return draft_init(&draft, path) ? NULL : failure(path);
}
