/* Whether an image has a JVM, found out when a walk first meets generated code. */
#pragma once

#include "user/hotspot/jvm.h"
#include "user/remote/code_map.h"

struct java {
	struct code_map *code;
	volatile struct hotspot *shared; /* BPF's copy of the layout; or NULL */
	struct module *library;		 /* libjvm, once it has been seen */
	size_t modules_searched;
	struct jvm *jvm;     /* once it is ready */
	const char *problem; /* what it lacks, if it is not understood */
	uint64_t next_try;
};

void java_deinit(struct java *java);

/* libjvm, if the image has loaded it. */
const struct module *java_library(struct java *java);

/* For a process that has just been attached to: has BPF ready for its first event. */
void java_prepare_early(struct java *java);

/* Reads the JVM's tables if that is still to be done. There must be a library. */
enum jvm_state java_prepare(struct java *java);
