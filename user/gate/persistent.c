#include "user/gate/persistent.h"

#include "user/gate/inside/layout.h"
#include "user/process/maps.h"

#include <string.h>

static uint64_t gate_count(const struct persistent *log)
{
	return MIN(memory_read_word(log->memory, PERSISTENT_AT(log, gate_count)), MAX_GATES);
}

static uint64_t edit_count(const struct persistent *log)
{
	return MIN(memory_read_word(log->memory, PERSISTENT_AT(log, edit_count)), MAX_EDITS);
}

uint64_t persistent_list_gate(const struct persistent *log, uint64_t facts)
{
	uint64_t count = gate_count(log);

	for (uint64_t i = 0; i < count; i++)
		if (memory_read_word(log->memory, PERSISTENT_AT(log, gates[i].facts)) == facts)
			return PERSISTENT_AT(log, gates[i]);
	if (count < MAX_GATES &&
	    memory_write_word(log->memory, PERSISTENT_AT(log, gates[count].facts), facts) &&
	    memory_write_word(log->memory, PERSISTENT_AT(log, gate_count), count + 1))
		return PERSISTENT_AT(log, gates[count]);
	return 0;
}

/* A file that is loaded anew in its old place gets the same edits again, and the same notes do. */
static bool note_edit(const struct persistent *log, const struct edit *edit)
{
	uint64_t count = edit_count(log);
	SCOPED struct edit *noted = NEW_ARRAY(struct edit, MAX_EDITS);

	if (!memory_read(log->memory, PERSISTENT_AT(log, edits), noted, count * sizeof(*edit)))
		return false;
	for (uint64_t i = 0; i < count; i++)
		if (!memcmp(&noted[i], edit, sizeof(*edit)))
			return true;
	return count < MAX_EDITS &&
	       memory_write(log->memory, PERSISTENT_AT(log, edits[count]), edit, sizeof(*edit)) &&
	       memory_write_word(log->memory, PERSISTENT_AT(log, edit_count), count + 1);
}

bool persistent_edit(const struct persistent *log, uint64_t address, uint64_t word)
{
	struct edit edit = {
		.address = address, .changed = word, .code = log->code, .inode = log->inode
	};

	if (address % sizeof(word) ||
	    !memory_read(log->memory, address, &edit.original, sizeof(word)))
		return false;
	return edit.original == word ||
	       (note_edit(log, &edit) && memory_write_word(log->memory, address, word));
}

bool persistent_may_undo_edits(const struct persistent *log)
{
	return log->state && edit_count(log) &&
	       !memory_read_word(log->memory, PERSISTENT_AT(log, frames));
}

void persistent_undo_edits(const struct persistent *log, const struct process *process)
{
	uint64_t code = 0, inode = 0; /* the last answer, as the edits of one file are together */

	for (uint64_t i = gate_count(log); i--;)
		memory_write_word(log->memory, PERSISTENT_AT(log, gates[i].is_known), false);
	for (uint64_t i = edit_count(log); i--;) {
		struct edit edit;
		uint64_t word;

		if (!memory_read(log->memory, PERSISTENT_AT(log, edits[i]), &edit, sizeof(edit)))
			continue;
		if (edit.code && edit.code != code) {
			code = edit.code;
			inode = maps_code_inode(process, code);
		}
		if ((!edit.code || edit.inode == inode) &&
		    memory_read(log->memory, edit.address, &word, sizeof(word)) &&
		    word == edit.changed)
			memory_write_word(log->memory, edit.address, edit.original);
	}
	memory_write_word(log->memory, PERSISTENT_AT(log, edit_count), 0);
}
