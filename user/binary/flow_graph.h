/* Every instruction that a call of a function can run at its own level, tail calls included. */
#pragma once

#include "user/binary/cfi.h"
#include "user/binary/elf_file.h"
#include "user/binary/x86_64.h"

#define NO_NODE UINT32_MAX

struct code_reader {
	Elf *elf;
	struct cfi *cfi;
};

bool code_decode(const struct code_reader *code, uint64_t address, struct instruction *instruction);

struct flow_node {
	struct instruction instruction;
	uint32_t next[2];
	bool can_return;    /* some path from here gets to a return */
	bool guessed_final; /* a call that is taken never to return, without proof */
};

struct flow_graph {
	struct flow_node *nodes; /* the entry first */
	uint32_t count;
};

/* False if some path cannot be followed. The graph needs flow_graph_deinit() either way. */
bool flow_graph_build(struct flow_graph *graph, const struct code_reader *code, uint64_t entry);
void flow_graph_deinit(struct flow_graph *graph);
