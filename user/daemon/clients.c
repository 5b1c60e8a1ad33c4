#include "user/daemon/clients.h"

#include "user/base/clock.h"

#include <event2/event.h>

#define TIME_TO_ASK (5 * SECOND)
#define TIME_TO_READ (60 * SECOND)

/* evhttp clears the callbacks when it has finished with a connection. */
static bool is_done(const struct client *client)
{
	bufferevent_event_cb on_event;

	bufferevent_getcb(client->connection, NULL, NULL, &on_event, NULL);
	return !on_event;
}

/* Told of a timeout, evhttp frees its side at once, whatever state it is in. */
static void drop(struct clients *clients, struct client *client)
{
	if (!is_done(client)) {
		clients->stats->dropped_clients++;
		bufferevent_trigger_event(client->connection, BEV_EVENT_WRITING | BEV_EVENT_TIMEOUT,
					  0);
	}
	bufferevent_decref(client->connection);
	*client = (struct client){ 0 };
}

bool clients_sweep(struct clients *clients, uint64_t time)
{
	bool any = false;

	for (struct client *client = clients->all; client < clients->all + MAX_CLIENTS; client++) {
		if (client->connection && (is_done(client) || time >= client->deadline))
			drop(clients, client);
		any |= client->connection != NULL;
	}
	return any;
}

struct bufferevent *clients_admit(struct clients *clients, struct event_base *base)
{
	struct client *slot = clients->all;

	clients_sweep(clients, 0);
	for (struct client *client = clients->all; client < clients->all + MAX_CLIENTS; client++)
		if (client->deadline < slot->deadline)
			slot = client;
	if (slot->connection)
		drop(clients, slot);
	slot->connection = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
	if (!slot->connection)
		return NULL;
	slot->deadline = now() + TIME_TO_ASK;
	bufferevent_incref(slot->connection);
	/* evhttp goes on reading while it sends a refusal of its own, and would keep all that
	 * comes. */
	bufferevent_setwatermark(slot->connection, EV_READ, 0, 2 * MAX_REQUEST_BYTES);
	return slot->connection;
}

void clients_await_reading(struct clients *clients, const struct bufferevent *connection,
			   uint64_t delay)
{
	for (struct client *client = clients->all; client < clients->all + MAX_CLIENTS; client++)
		if (connection && client->connection == connection)
			client->deadline = now() + delay + TIME_TO_READ;
}
