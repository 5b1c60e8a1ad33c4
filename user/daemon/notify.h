/* Telling systemd that the daemon is ready, reloading or stopping, by the protocol that
 * sd_notify(3) describes. It is one datagram, which is not worth linking libsystemd for. */
#pragma once

/* STATE is like "READY=1". Does nothing unless a manager has asked. */
void notify_manager(const char *state);

/* With the time, which Type=notify-reload waits for. READY=1 ends it. */
void notify_reloading(void);
