/* The symbol helper: reads targets' files in a process with no privileges and a memory limit.
 *
 * A small process is forked at start-up, before there are threads or tables to copy. It forks a
 * worker for each job, so that a job's memory is given back whole, and a crash costs one job. */
#pragma once

#include "user/base/error.h"
#include "user/binary/lookup.h"

enum job { JOB_FUNCTIONS, JOB_LOST_TWINS, JOB_LINES, JOB_CALLEES, JOB_PERF_MAP };

struct helper;

struct error *helper_start(struct helper **helper);
void helper_stop(struct helper *helper);

/* Runs a lookup in a worker. False if it did not finish, though some answers may have come. */
bool helper_run(struct helper *helper, enum job job, size_t memory_limit,
		const struct lookup *lookup);
