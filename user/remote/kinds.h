/* What a process's mappings are for, where no system call was seen that would tell. */
#pragma once

#include "user/process/maps.h"
#include "user/profile/regions.h"

typedef void kind_visitor(void *context, const struct mapping *mapping, enum memory_kind kind);

/* Whether it is a piece of a System V segment or of an AIO ring. */
bool mapping_is_segment(const struct mapping *mapping);

/* Visits them in order, each with a guess. One may come in two parts. */
void kinds_visit(const struct process *process, kind_visitor *visit, void *context);
