/* The gates of one process image. This is the interface of --fast, and docs/fast.md explains the
 * design.
 *
 * A gate is a piece of code that we map into the target, and to which the functions of an
 * allocator are made to jump. It counts the bytes that are asked for, and lets only sampled
 * blocks and their releases reach a uprobe. Each allocator has its own gate, within reach of a
 * jump, and the gates of a process share one state.
 *
 * The target works correctly after every single step that is taken here, so allocbpf may be
 * killed at any time.
 *
 * An image is one program in a process, from one exec to the next. A module is a file that holds a
 * target's code. */
#pragma once

#include "user/gate/free_space.h"

struct gates;

/* Whether some allocator's code leads to a gate. */
bool process_is_gated(const struct process *process);

/* Finds the gates that the process has, and changes nothing. */
struct error *gates_open(const struct process *process, struct gates **gates);

/* Frees GATES, and leaves the process as it is. */
void gates_close(struct gates *gates);

/* Keeps every other allocbpf from changing the process until gates_close(). It must be called
 * before any function here that writes to the process. */
struct error *gates_lock(struct gates *gates);

/* Why the allocators among the process's MODULES cannot be gated; or NULL. Writes nothing. */
struct error *gates_vet(struct gates *gates, const struct mapped_module *modules, size_t count);

/* Where to put the uprobe that a gate's sampled calls pass. */
struct gate_probe {
	int file; /* the caller's to close */
	uint64_t offset;
	uint64_t gate; /* the gate's address, which tells a reused gate from a new one */
};

/* Makes the functions of ALLOCATOR, one of MODULES, jump to a gate. That is a gate which the
 * process has already, or else a new one. Fills in PROBE. */
struct error *gates_install(struct gates *gates, const struct mapped_module *modules, size_t count,
			    const struct mapped_module *allocator, struct gate_probe *probe);

/* To be called as the process loads libraries. Its unwinders are told of the gates through its C
 * library, which may come later than an allocator. */
void gates_update(struct gates *gates, const struct mapped_module *modules, size_t count);

/* Whether ALLOCATOR was installed, but has no jumps now, as its file has been loaded anew. If so,
 * its gates no longer count as installed. */
bool gates_notice_reload(struct gates *gates, const struct mapped_module *allocator);

/* Begins to sample, unless that has been done. MEAN is the average number of bytes between
 * samples. */
struct error *gates_start(struct gates *gates, uint64_t mean);

/* Stops the sampling, and puts the allocators' code back, whoever changed it. */
struct error *gates_restore(struct gates *gates);

/* What process_is_gated() would have said at the time of gates_open() or gates_lock(). */
bool gates_are_in_use(const struct gates *gates);

/* Whether the process has a gate mapped, in use or not. */
bool gates_exist(const struct gates *gates);

/* Whether OTHER has started these very gates, as when a child of vfork is in its parent's memory.
 */
bool gates_are_shared(const struct gates *gates, const struct gates *other);

/* Whether calls to the allocator may be going unsampled, because somebody else has changed what
 * gates_install() and gates_start() set up. */
bool gates_are_disturbed(const struct gates *gates);
