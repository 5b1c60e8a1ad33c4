/* What allocbpf and its guard say to each other.
 *
 * Orders go over one socket, and the guard answers the first two kinds there with a notice. Notices
 * that nobody has asked for go over another. */
#pragma once

#include "user/guard/guard.h"

enum order_kind {
	ORDER_WATCH,	/* the signatures follow */
	ORDER_CATCH_UP, /* to be answered when the holds that there are now have been */
	ORDER_UNPROBED, /* the uprobes on the file are off */
	ORDER_RETIRE,	/* all of the target's probes are off */
	ORDER_FINISH,	/* so are those of all targets */
};

struct order {
	enum order_kind kind;
	struct guarded_process process;
	struct guarded_file file;
	size_t signature_count;
};

/* Never waits: a notice for which the socket has no room is dropped. */
void notice_send(int socket, const struct notice *notice);

/* Takes over ERROR. */
struct notice notice_of_error(struct error *error);

/* The guard's life, in a process that has just been forked from OWNER. */
_Noreturn void guard_serve(pid_t owner, int orders, int notices, bool verbose);
