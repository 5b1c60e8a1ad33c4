/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The part of vmlinux.h that depends on the architecture. */
#pragma once

struct pt_regs {
	unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	unsigned long orig_ax, ip, cs, flags, sp, ss;
};

struct thread_info {
	__u32 status;
};

struct thread_struct {
	unsigned long fsbase;
	unsigned long cr2;
};
