/* The processes that have open code: executable memory that can be changed at any time, because it
 * is writable too, or shared with another mapping. A copy of probed code can run there with no
 * system call before. The hold for that uses a tracepoint that the whole machine passes, so it is
 * on only while there is such a process. */
#pragma once

#include "user/capture/guard_programs.h"
#include "user/guard/families.h"

struct open_code {
	pthread_mutex_t lock;
	struct guard_programs *programs;
	struct code_owner *owners;
	size_t count;
};

/* Turns the hold on, for a member of the family that is about to have open code. */
void open_code_expect(struct open_code *code, const struct family *family, pid_t pid);

/* The same, if the process has some now, or will once BECOMING_CODE is executable. */
void open_code_look_for(struct open_code *code, const struct family *family,
			const struct process *process, struct span becoming_code);

/* Looks at mappings again, and turns the hold off if nobody needs it. For the main thread. */
void open_code_review(struct open_code *code, const struct families *families);
