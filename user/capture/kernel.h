/* What allocbpf needs of the kernel before it can load its programs. */
#pragma once

#include "user/base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct error *kernel_check_privileges(void);
struct error *kernel_check_btf(void);

/* The inode of our pid namespace; 0 for the initial one. */
uint32_t kernel_pid_namespace(void);

/* Whether a process could have a shadow stack here. */
bool kernel_has_shadow_stacks(void);
