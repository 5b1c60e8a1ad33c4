/* A small server with a leak, for scripts/quickstart to attach to. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOT_INLINED __attribute__((noinline))

struct session {
	struct session *next;
	char *user;
	char state[2000];
};

static struct session *sessions;

/* The leak: nothing ever takes a session off the list. */
NOT_INLINED static void remember_session(const char *user)
{
	struct session *session = calloc(1, sizeof(*session));

	if (!session)
		exit(1);
	session->user = strdup(user);
	session->next = sessions;
	sessions = session;
}

NOT_INLINED static void handle_request(unsigned number)
{
	char *user;

	if (asprintf(&user, "user-%u", number) < 0)
		exit(1);
	remember_session(user);
	free(user);
}

int main(void)
{
	for (unsigned number = 0; number < 60000; number++) {
		handle_request(number);
		usleep(1000);
	}
	return 0;
}
