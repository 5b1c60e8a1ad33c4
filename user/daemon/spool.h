/* Output is written to a file with no name, and sent on from there. That way it takes none of
 * --max-memory, and no snapshot waits for a reader. */
#pragma once

#include "user/daemon/store.h"

#include <stdio.h>

/* On the store's disk; or NULL. */
FILE *spool_open(const struct store *store);

/* In memory, for what has a small bound and must work when the disk is full; or NULL. */
FILE *spool_open_small(void);

/* Of all that was written; or -1 if some of it was not. */
long spool_size(FILE *spool);
