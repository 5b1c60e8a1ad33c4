/* The symbol helper: a process with no privileges and a memory limit, which reads the symbols and
 * the DWARF of targets' files. Those are hostile input, so the process that runs as root does not
 * parse them for names.
 *
 * A small process is forked at start-up, before there are threads or tables to copy. It forks a
 * worker for each job, so that a job's memory is given back whole, and a crash costs at most one
 * job. If a worker crashes while it demangles a symbol, the job is run again with that symbol left
 * mangled. One thread at a time may run a job. */
#pragma once

#include "user/base/error.h"
#include "user/binary/lookup.h"

/* The jobs from JOB_RUNTIME on name generated code, one for each row of the table of runtimes. */
enum job { JOB_FUNCTIONS, JOB_UNLISTED_FUNCTIONS, JOB_LINES, JOB_CALLEES, JOB_RUNTIME };

struct helper;

struct error *helper_start(struct helper **helper);
void helper_stop(struct helper *helper);

/* Runs a lookup in a worker that may use MEMORY_LIMIT bytes. Returns false if the job did not
 * finish, though some answers may have come. A job that is run again repeats its answers. */
bool helper_run(struct helper *helper, enum job job, size_t memory_limit,
		const struct lookup *lookup);
