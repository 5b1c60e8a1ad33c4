/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Sending user space the path of a file that a process maps.
 *
 * The path is read here, because the file may be unmapped and closed again before user space
 * hears of it. It is relative to the root of the process, and is sent just before the record of
 * the mapping.
 *
 * A walker is the working memory of one stack walk (see bpf/abi/state.h). */
#pragma once

#include "bpf/send.h"

#define MAX_PATH_STEPS 64
#define NAME_BYTES 256

/* How far the walk up the path has got. It is kept in the walker's buffer, where the verifier does
 * not track its values. */
struct path_position {
	struct dentry *dentry;
	struct vfsmount *mount;
	__u64 length;
};

static long add_path_name(__u32 step, struct walker **context)
{
	struct walker *walker = *context;
	struct path_position *at = (struct path_position *)walker->buffer.words;
	struct fs_struct *view = bpf_get_current_task_btf()->fs;
	struct dentry *dentry = at->dentry;
	struct vfsmount *mount = at->mount;

	if (dentry == BPF_CORE_READ(view, root.dentry) && mount == BPF_CORE_READ(view, root.mnt))
		return 1;
	if (dentry == BPF_CORE_READ(mount, mnt_root)) {
		__u64 offset = bpf_core_field_offset(struct mount, mnt);
		struct mount *whole = (struct mount *)((char *)mount - offset);
		struct mount *parent = BPF_CORE_READ(whole, mnt_parent);

		at->dentry = BPF_CORE_READ(whole, mnt_mountpoint);
		at->mount = (struct vfsmount *)((char *)parent + offset);
		return parent == whole;
	}

	__u64 length = at->length;

	barrier_var(length);
	if (length > PATH_BYTES)
		return 1;

	long added = bpf_probe_read_kernel_str(&walker->payload.bytes[length], NAME_BYTES,
					       BPF_CORE_READ(dentry, d_name.name));

	at->length += added > 0 ? added : 0;
	at->dentry = BPF_CORE_READ(dentry, d_parent);
	return at->dentry == dentry;
}

static __always_inline void send_path(struct walker *walker, struct file *file,
				      enum priority priority)
{
	struct path_position *at = (struct path_position *)walker->buffer.words;

	at->dentry = BPF_CORE_READ(file, f_path.dentry);
	at->mount = BPF_CORE_READ(file, f_path.mnt);
	at->length = 0;
	bpf_loop(MAX_PATH_STEPS, add_path_name, &walker, 0);
	send_payload(walker, RECORD_PATH, at->length, priority);
}
