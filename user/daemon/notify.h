/* Telling the service manager how the daemon is, as sd_notify(3) describes. */
#pragma once

/* STATE is like "READY=1". Does nothing unless a manager has asked. */
void notify_manager(const char *state);

/* With the time, which Type=notify-reload waits for. READY=1 ends it. */
void notify_reloading(void);
