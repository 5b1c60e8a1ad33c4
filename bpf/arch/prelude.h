/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What every BPF source needs first: the kernel's types and libbpf's helpers, in the order in
 * which they must be included, and the settings, which have the size of the machine's pages. */
#pragma once

#include "vmlinux/vmlinux.h"

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "bpf/abi/state.h"

extern const volatile struct settings settings;

/* The verifier knows the value, as user space sets it before loading. */
#define PAGE_BYTES (1ULL << settings.page_shift)

#ifndef likely /* libbpf has them from 1.6 on */
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif
