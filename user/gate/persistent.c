#include "user/gate/persistent.h"

#include "user/gate/inside/layout.h"
#include "user/process/maps.h"

#include <string.h>

static uint64_t gate_count(const struct persistent *persistent)
{
	return MIN(memory_read_word(persistent->memory, PERSISTENT_AT(persistent, gate_count)),
		   MAX_GATES);
}

static uint64_t edit_count(const struct persistent *persistent)
{
	return MIN(memory_read_word(persistent->memory, PERSISTENT_AT(persistent, edit_count)),
		   MAX_EDITS);
}

uint64_t persistent_list_gate(const struct persistent *persistent, uint64_t facts)
{
	uint64_t count = gate_count(persistent);

	for (uint64_t i = 0; i < count; i++)
		if (memory_read_word(persistent->memory,
				     PERSISTENT_AT(persistent, gates[i].facts)) == facts)
			return PERSISTENT_AT(persistent, gates[i]);
	if (count < MAX_GATES &&
	    memory_write_word(persistent->memory, PERSISTENT_AT(persistent, gates[count].facts),
			      facts) &&
	    memory_write_word(persistent->memory, PERSISTENT_AT(persistent, gate_count), count + 1))
		return PERSISTENT_AT(persistent, gates[count]);
	return 0;
}

/* A file that is loaded anew in its old place gets the same edits again, and the same notes do. */
static bool note_edit(const struct persistent *persistent, const struct edit *edit)
{
	uint64_t count = edit_count(persistent);
	SCOPED struct edit *noted = NEW_ARRAY(struct edit, MAX_EDITS);

	if (!memory_read(persistent->memory, PERSISTENT_AT(persistent, edits), noted,
			 count * sizeof(*edit)))
		return false;
	for (uint64_t i = 0; i < count; i++)
		if (!memcmp(&noted[i], edit, sizeof(*edit)))
			return true;
	return count < MAX_EDITS &&
	       memory_write(persistent->memory, PERSISTENT_AT(persistent, edits[count]), edit,
			    sizeof(*edit)) &&
	       memory_write_word(persistent->memory, PERSISTENT_AT(persistent, edit_count),
				 count + 1);
}

bool persistent_edit(const struct persistent *persistent, uint64_t address, uint64_t word)
{
	struct edit edit = { .address = address,
			     .changed = word,
			     .code = persistent->code,
			     .inode = persistent->inode };

	if (address % sizeof(word) ||
	    !memory_read(persistent->memory, address, &edit.original, sizeof(word)))
		return false;
	return edit.original == word || (note_edit(persistent, &edit) &&
					 memory_write_word(persistent->memory, address, word));
}

bool persistent_may_undo_edits(const struct persistent *persistent)
{
	return persistent->state && edit_count(persistent) &&
	       !memory_read_word(persistent->memory, PERSISTENT_AT(persistent, frames));
}

void persistent_undo_edits(const struct persistent *persistent, const struct process *process)
{
	uint64_t code = 0, inode = 0; /* the last answer, as the edits of one file are together */

	for (uint64_t i = gate_count(persistent); i--;)
		memory_write_word(persistent->memory, PERSISTENT_AT(persistent, gates[i].is_known),
				  false);
	for (uint64_t i = edit_count(persistent); i--;) {
		struct edit edit;
		uint64_t word;

		if (!memory_read(persistent->memory, PERSISTENT_AT(persistent, edits[i]), &edit,
				 sizeof(edit)))
			continue;
		if (edit.code && edit.code != code) {
			code = edit.code;
			inode = maps_code_inode(process, code);
		}
		if ((!edit.code || edit.inode == inode) &&
		    memory_read(persistent->memory, edit.address, &word, sizeof(word)) &&
		    word == edit.changed)
			memory_write_word(persistent->memory, edit.address, edit.original);
	}
	memory_write_word(persistent->memory, PERSISTENT_AT(persistent, edit_count), 0);
}
