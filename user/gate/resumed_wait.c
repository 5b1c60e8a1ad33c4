#include "user/gate/resumed_wait.h"

#include "user/arch/thread_registers.h"
#include "user/gate/gate_list.h"
#include "user/remote/seccomp.h"

#include <linux/io_uring.h>
#include <poll.h>
#include <string.h>
#include <sys/syscall.h>

/* Changes CALL so that it ends when the wait is due. What it points to goes into FRAME, which is to
 * lie at ADDRESS. */
static bool shorten(const struct wait *wait, struct memory *memory, struct system_call *call,
		    struct wait_frame *frame, uint64_t address)
{
	const struct blocking_call *timed = blocking_call_find(call->number);
	uint64_t left = wait->timer.due - MIN(wait->timer.due, now());
	uint64_t milliseconds = howmany(left, MILLISECOND);
	uint64_t time = address + offsetof(struct wait_frame, time);
	uint64_t data = address + offsetof(struct wait_frame, data);
	uint64_t *argument = &call->arguments[timed->argument];

	frame->time[0] = left / SECOND;
	frame->time[1] = left % SECOND;
	switch (timed->form) {
	case IN_MILLISECONDS:
		*argument = milliseconds;
		return true;
	case IN_TIMESPEC:
		*argument = time;
		return true;
	case IN_RING_ARGUMENTS:
		if (!memory_read(memory, *argument, frame->data, sizeof(frame->data)))
			return false;
		frame->data[offsetof(struct io_uring_getevents_arg, ts) / sizeof(uint64_t)] = time;
		*argument = data;
		return true;
	default:
		memcpy(frame->data, &(struct pollfd){ (int)*argument, POLLIN, 0 },
		       sizeof(struct pollfd));
		frame->call_when_ready = call->number;
		*call = (struct system_call){ .number = SYS_poll,
					      .arguments = { data, 1, milliseconds } };
		return milliseconds <= INT_MAX;
	}
}

/* Where a thread stands that has been stopped in the gate's own wait; or 0. */
static uint64_t find_wait_in_gate(const struct process *process, struct memory *memory)
{
	SCOPED_GATES struct gate_list list = gate_list_read(process, memory);
	const struct gate *gate = gate_list_own_gate(&list);

	return gate ? gate_inside(gate->header, gate->span.start).after_wait : 0;
}

/* The thread is left as if the stop had interrupted the gate's call. So the kernel makes that call,
 * or fails it with EINTR if a handler is to run first, just as it would have the thread's own. */
void wait_resume(const struct wait *wait, const struct process *process)
{
	struct thread_state state;

	if (!wait->timer.due || !thread_state_read(wait->thread, &state) ||
	    state.pc != wait->syscall_state.pc || state.result != RESTART_UNLESS_HANDLED)
		return;

	SCOPED_MEMORY struct memory *memory = memory_open_writable(process);
	struct system_call call = { .number = wait->syscall_state.call };
	struct wait_frame frame = { .return_address = state.pc };

	memcpy(call.arguments, wait->syscall_state.arguments, sizeof(call.arguments));
	memcpy(frame.arguments, call.arguments, sizeof(frame.arguments));
	state.sp -= RED_ZONE_BYTES + sizeof(frame);
	state.pc = find_wait_in_gate(process, memory);
	if (!state.pc || !shorten(wait, memory, &call, &frame, state.sp) ||
	    !memory_write(memory, state.sp, &frame, sizeof(frame)))
		return;
	thread_state_replace_call(&state, call.number, call.arguments);
	thread_state_write(wait->thread, &state);
}
