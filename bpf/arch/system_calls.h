/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The Makefile chooses the folder that this header comes from. */
#pragma once

#include "machine_system_calls.h"
