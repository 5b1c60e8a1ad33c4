#include "user/daemon/http.h"

#include "user/base/clock.h"
#include "user/base/temp_output.h"
#include "user/base/threads.h"
#include "user/daemon/access.h"
#include "user/daemon/clients.h"
#include "user/daemon/routes.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <poll.h>
#include <sys/eventfd.h>

enum { STATUS_UNAUTHORIZED = 401, STATUS_FORBIDDEN = 403 };

#define NOT_FOUND_TEXT "No such process is watched, or it has no such view. See /processes."
#define NO_SPACE_TEXT "Cannot write the answer. Free some space in the state directory."

/* The other connections are left to clients that are answered at once. */
#define MAX_WAITERS (MAX_CLIENTS / 2)

/* A request for the changes over some seconds, while those pass. */
struct waiter {
	struct evhttp_request *request; /* NULL for a free slot */
	const struct route *route;
	struct query query;
	struct event *timer;
};

struct http {
	struct shared_state *shared;
	const struct listener *listener;
	pthread_t thread;
	bool is_running;
	int stop; /* an eventfd */

	struct event_base *base;
	struct evhttp *server;
	struct evconnlistener *acceptor; /* the server's */
	bool cannot_accept;		 /* and has said so */
	struct event *sweeping;
	struct clients clients;
	struct waiter waiters[MAX_WAITERS];

	pthread_mutex_t lock; /* held while the configuration is read or replaced */
	const struct config *config;
};

/* The server of this thread. evhttp uses the context of the acceptor's callbacks itself, so they
 * cannot be given this. */
static _Thread_local struct http *served;

static void add_header(struct evhttp_request *request, const char *name, const char *value)
{
	evhttp_add_header(evhttp_request_get_output_headers(request), name, value);
}

/* NULL for a waiter that has been hung up on. Replying to that only frees it. */
static struct bufferevent *connection_of(struct evhttp_request *request)
{
	struct evhttp_connection *connection = evhttp_request_get_connection(request);

	return connection ? evhttp_connection_get_bufferevent(connection) : NULL;
}

static bool wants_body(const struct evhttp_request *request)
{
	return evhttp_request_get_command(request) != EVHTTP_REQ_HEAD;
}

/* evhttp reads on while it sends, and would take a client that has no more to say for one that has
 * gone. */
static void reply(struct evhttp_request *request, int status, const char *content_type)
{
	struct bufferevent *connection = connection_of(request);

	add_header(request, "Content-Type", content_type);
	evhttp_send_reply(request, status, NULL, NULL);
	if (connection)
		bufferevent_disable(connection, EV_READ);
}

static void refuse(struct evhttp_request *request, int status, const char *text)
{
	/* go tool pprof shows the text of an error that has this. */
	add_header(request, "X-Go-Pprof", "1");
	if (wants_body(request))
		evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n", text);
	reply(request, status, "text/plain; charset=utf-8");
}

/* False once it has been refused. */
static bool admit(struct http *http, struct evhttp_request *request, uint64_t *max_series)
{
	const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);

	pthread_mutex_lock(&http->lock);

	bool has_host = !address_is_tcp(&http->listener->address) ||
			access_allows_host(http->config, evhttp_find_header(headers, "Host"));
	bool has_token = access_allows_credentials(http->config,
						   evhttp_find_header(headers, "Authorization"));

	*max_series = http->config->options.daemon.max_series;
	pthread_mutex_unlock(&http->lock);
	if (has_host && has_token)
		return true;
	http->shared->stats.refused_requests++;
	if (has_host) {
		add_header(request, "WWW-Authenticate", "Basic realm=\"allocbpf\"");
		refuse(request, STATUS_UNAUTHORIZED,
		       "Send the token, as a bearer's or as a password.");
	} else {
		refuse(request, STATUS_FORBIDDEN,
		       "The Host header is not known here. Use an address, or set allow-host.");
	}
	return false;
}

static bool attach_body(struct evhttp_request *request, FILE *temp)
{
	long size = temp_output_finish(temp);

	if (size < 0 || !wants_body(request))
		return size >= 0;

	/* The mapping outlives the descriptor. */
	struct evbuffer_file_segment *body =
		evbuffer_file_segment_new(fileno(temp), 0, size, EVBUF_FS_DISABLE_SENDFILE);

	if (!body)
		return false;

	bool attached = !evbuffer_add_file_segment(evhttp_request_get_output_buffer(request), body,
						   0, size);

	/* Failing to add it has dropped our hold. */
	if (attached)
		evbuffer_file_segment_free(body);
	return attached;
}

static void serve(struct http *http, struct evhttp_request *request, const struct route *route,
		  const struct query *query)
{
	SCOPED_FILE FILE *temp = route->is_small ? temp_output_open_small()
						 : temp_output_open(http->shared->store.directory);
	bool found = !temp || route->write(temp, http->shared, query);

	clients_await_reading(&http->clients, connection_of(request), 0);
	if (!found)
		refuse(request, HTTP_NOTFOUND, NOT_FOUND_TEXT);
	else if (!attach_body(request, temp))
		refuse(request, HTTP_SERVUNAVAIL, NO_SPACE_TEXT);
	else
		reply(request, HTTP_OK, route->content_type);
}

/* Its request has been replied to. */
static void end_wait(struct waiter *waiter)
{
	baseline_deinit(&waiter->query.baseline);
	waiter->request = NULL;
}

static void cancel_wait(struct waiter *waiter, const char *why)
{
	evtimer_del(waiter->timer);
	refuse(waiter->request, HTTP_SERVUNAVAIL, why);
	end_wait(waiter);
}

static void on_waited(evutil_socket_t unused, short events, void *context)
{
	struct waiter *waiter = context;

	serve(served, waiter->request, waiter->route, &waiter->query);
	end_wait(waiter);
}

/* A client that has closed its side may still want its answer, so it keeps its place until that is
 * needed. */
static bool may_have_gone(struct evhttp_request *request)
{
	struct bufferevent *connection = connection_of(request);

	return !connection ||
	       poll(&(struct pollfd){ bufferevent_getfd(connection), POLLRDHUP, 0 }, 1, 0) > 0;
}

/* NULL if there is none. */
static struct waiter *free_waiter(struct http *http)
{
	for (size_t i = 0; i < MAX_WAITERS; i++)
		if (!http->waiters[i].request)
			return &http->waiters[i];
	for (size_t i = 0; i < MAX_WAITERS; i++)
		if (may_have_gone(http->waiters[i].request)) {
			cancel_wait(&http->waiters[i], "Keep the connection open while waiting.");
			return &http->waiters[i];
		}
	return NULL;
}

static void begin_wait(struct http *http, struct evhttp_request *request, const struct route *route,
		       struct query *query)
{
	struct waiter *waiter = free_waiter(http);

	if (!waiter) {
		refuse(request, HTTP_SERVUNAVAIL, "Too many are waiting for changes. Try later.");
		return;
	}
	switch (route_take_baseline(http->shared, query)) {
	case BASELINE_NO_PROCESS:
		refuse(request, HTTP_NOTFOUND, NOT_FOUND_TEXT);
		break;
	case BASELINE_NO_SPACE:
		refuse(request, HTTP_SERVUNAVAIL, NO_SPACE_TEXT);
		break;
	case BASELINE_TAKEN:
		*waiter = (struct waiter){ request, route, *query, waiter->timer };
		clients_await_reading(&http->clients, connection_of(request),
				      query->seconds * SECOND);
		/* The loop's idea of the time is from before the snapshot. */
		event_base_update_cache_time(http->base);
		evtimer_add(waiter->timer, &(struct timeval){ .tv_sec = (time_t)query->seconds });
	}
}

static void on_request(struct evhttp_request *request, void *context)
{
	const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
	const struct route *route = route_find(evhttp_uri_get_path(uri) ?: "");
	struct query query;
	const char *problem =
		query_parse(&query, evhttp_uri_get_query(uri), route ? route->takes : 0);

	add_header(request, "Connection", "close");
	add_header(request, "Cache-Control", "no-store");
	add_header(request, "X-Content-Type-Options", "nosniff");
	if (!admit(context, request, &query.max_series))
		return;
	if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
		add_header(request, "Allow", "GET, HEAD");
		refuse(request, HTTP_BADMETHOD, "This interface is read-only.");
	} else if (!route) {
		refuse(request, HTTP_NOTFOUND, "There is no such page. See /.");
	} else if (problem) {
		refuse(request, HTTP_BADREQUEST, problem);
	} else if (query.seconds) {
		begin_wait(context, request, route, &query);
	} else {
		serve(context, request, route, &query);
	}
}

static void sweep_soon(struct http *http)
{
	if (!evtimer_pending(http->sweeping, NULL))
		evtimer_add(http->sweeping, &(struct timeval){ .tv_usec = 250000 });
}

static void on_sweep(evutil_socket_t unused, short events, void *context)
{
	struct http *http = context;

	evconnlistener_enable(http->acceptor);
	if (clients_sweep(&http->clients, now()))
		sweep_soon(http);
}

static struct bufferevent *on_connection(struct event_base *base, void *context)
{
	struct http *http = context;

	http->cannot_accept = false;
	sweep_soon(http);
	return clients_admit(&http->clients, base);
}

/* Left to itself, libevent would try again at once, and log every failure. */
static void on_accept_failure(struct evconnlistener *acceptor, void *unused)
{
	struct http *http = served;

	if (!http->cannot_accept)
		message_warn(error_from_errno(FILE_LIMIT_REMEDY, "HTTP clients must wait"));
	http->cannot_accept = true;
	evconnlistener_disable(acceptor);
	sweep_soon(http);
}

/* The loop runs on for a moment if it has last replies to send. */
static void on_stop(evutil_socket_t unused, short events, void *context)
{
	struct http *http = context;
	struct timeval linger = { 0 };

	for (size_t i = 0; i < MAX_WAITERS; i++) {
		if (http->waiters[i].request) {
			cancel_wait(&http->waiters[i], "The daemon is stopping.");
			linger.tv_usec = 100000;
		}
	}
	event_base_loopexit(http->base, &linger);
}

static void *run(void *context)
{
	served = context;
	event_base_dispatch(served->base);
	return NULL;
}

static bool set_up(struct http *http)
{
	http->base = event_base_new();
	if (!http->base || http->stop < 0)
		return false;
	http->server = evhttp_new(http->base);
	http->sweeping = evtimer_new(http->base, on_sweep, http);
	if (!http->server || !http->sweeping ||
	    event_base_once(http->base, http->stop, EV_READ, on_stop, http, NULL))
		return false;
	for (size_t i = 0; i < MAX_WAITERS; i++) {
		http->waiters[i].timer = evtimer_new(http->base, on_waited, &http->waiters[i]);
		if (!http->waiters[i].timer)
			return false;
	}
	evhttp_set_max_headers_size(http->server, MAX_REQUEST_BYTES);
	evhttp_set_max_body_size(http->server, 0);
	evhttp_set_allowed_methods(http->server, UINT16_MAX);
	evhttp_set_bevcb(http->server, on_connection, http);
	evhttp_set_gencb(http->server, on_request, http);

	http->acceptor = evconnlistener_new(http->base, NULL, NULL, LEV_OPT_CLOSE_ON_EXEC, 0,
					    http->listener->fd);
	if (!http->acceptor || !evhttp_bind_listener(http->server, http->acceptor))
		return false;
	evconnlistener_set_error_cb(http->acceptor, on_accept_failure);
	return true;
}

struct error *http_start(struct shared_state *shared, const struct listener *listener,
			 const struct config *config, struct http **out)
{
	struct http *http = NEW(struct http);

	http->shared = shared;
	http->listener = listener;
	http->clients.stats = &shared->stats;
	http->stop = eventfd(0, EFD_CLOEXEC);
	http->config = config;

	struct error *error = set_up(http)
				      ? thread_start(&http->thread, "allocbpf-http", run, http)
				      : error_from_errno(FILE_LIMIT_REMEDY, "cannot serve HTTP");

	http->is_running = !error;
	if (error)
		http_stop(http);
	else
		*out = http;
	return error;
}

void http_configure(struct http *http, const struct config *config)
{
	if (!http)
		return;
	pthread_mutex_lock(&http->lock);
	http->config = config;
	pthread_mutex_unlock(&http->lock);
}

void http_stop(struct http *http)
{
	if (!http)
		return;
	if (http->is_running) {
		eventfd_write(http->stop, 1);
		pthread_join(http->thread, NULL);
	}
	for (struct waiter *waiter = http->waiters; waiter < http->waiters + MAX_WAITERS;
	     waiter++) {
		if (waiter->request)
			cancel_wait(waiter, "The daemon is stopping.");
		if (waiter->timer)
			event_free(waiter->timer);
	}
	clients_sweep(&http->clients, UINT64_MAX);
	if (http->server)
		evhttp_free(http->server);
	if (http->sweeping)
		event_free(http->sweeping);
	if (http->base)
		event_base_free(http->base);
	close_scoped(&http->stop);
	free(http);
}
