/* Telling systemd that the daemon is ready, reloading or stopping, by the protocol that
 * sd_notify(3) describes. It is one datagram, which is not worth linking libsystemd for. */
#pragma once

/* Sends STATE, such as "READY=1". Does nothing unless a service manager has set NOTIFY_SOCKET. */
void notify_manager(const char *state);

/* Announces a reload, with the timestamp that Type=notify-reload requires. Send "READY=1" when the
 * reload is done. */
void notify_reloading(void);
