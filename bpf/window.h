/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reading the live stack. A helper call costs as much as many steps, so each reads ahead. */
#pragma once

#include "bpf/maps.h"

static __always_inline bool move_window(struct stack_window *window, __u64 address)
{
	/* The next page may not be there, and a read is all or nothing. */
	__u64 length = PAGE_BYTES - (address & (PAGE_BYTES - 8));
	__u64 useful = (window->limit - address) & ~7ULL;

	if (useful && useful < length)
		length = useful;
	barrier_var(length);
	if (length > WINDOW_BYTES)
		length = WINDOW_BYTES;
	window->start = address;
	window->length = bpf_probe_read_user(window->words, length, (void *)address) ? 0 : length;
	return window->length;
}

struct walk_memory {
	struct walker *walker;
	bool may_move; /* the window, to an address outside it */
};

static __always_inline bool walk_read(struct walk_memory *memory, __u64 address, __u64 *word)
{
	struct stack_window *window = &memory->walker->window;
	__u64 offset = address - window->start;

	if (unlikely(offset >= window->length)) {
		if (!memory->may_move || !move_window(window, address))
			return false;
		offset = 0;
	}
	/* Or else clang drops the remainder as needless, and Linux 6.1 then sees no bound. */
	barrier_var(offset);
	*word = window->words[offset / 8 % (WINDOW_BYTES / 8)];
	return true;
}

#include "bpf/walk/native.h"
