#include "user/gate/lasting.h"

#include "user/gate/inside/layout.h"
#include "user/gate/room.h"

#include <string.h>

static uint64_t gate_count(const struct lasting *lasting)
{
	return MIN(memory_read_word(lasting->memory, LASTING_AT(lasting, gate_count)), MAX_GATES);
}

static uint64_t edit_count(const struct lasting *lasting)
{
	return MIN(memory_read_word(lasting->memory, LASTING_AT(lasting, edit_count)), MAX_EDITS);
}

uint64_t lasting_list_gate(const struct lasting *lasting, uint64_t facts)
{
	uint64_t count = gate_count(lasting);

	for (uint64_t i = 0; i < count; i++)
		if (memory_read_word(lasting->memory, LASTING_AT(lasting, gates[i].facts)) == facts)
			return LASTING_AT(lasting, gates[i]);
	if (count < MAX_GATES &&
	    memory_write_word(lasting->memory, LASTING_AT(lasting, gates[count].facts), facts) &&
	    memory_write_word(lasting->memory, LASTING_AT(lasting, gate_count), count + 1))
		return LASTING_AT(lasting, gates[count]);
	return 0;
}

/* A file that is loaded anew in its old place gets the same edits again, and the same notes do. */
static bool note_edit(const struct lasting *lasting, const struct edit *edit)
{
	uint64_t count = edit_count(lasting);
	SCOPED struct edit *noted = NEW_ARRAY(struct edit, MAX_EDITS);

	if (!memory_read(lasting->memory, LASTING_AT(lasting, edits), noted, count * sizeof(*edit)))
		return false;
	for (uint64_t i = 0; i < count; i++)
		if (!memcmp(&noted[i], edit, sizeof(*edit)))
			return true;
	return count < MAX_EDITS &&
	       memory_write(lasting->memory, LASTING_AT(lasting, edits[count]), edit,
			    sizeof(*edit)) &&
	       memory_write_word(lasting->memory, LASTING_AT(lasting, edit_count), count + 1);
}

bool lasting_edit(const struct lasting *lasting, uint64_t address, uint64_t word)
{
	struct edit edit = {
		.address = address, .changed = word, .code = lasting->code, .inode = lasting->inode
	};

	if (address % sizeof(word) ||
	    !memory_read(lasting->memory, address, &edit.original, sizeof(word)))
		return false;
	return edit.original == word ||
	       (note_edit(lasting, &edit) && memory_write_word(lasting->memory, address, word));
}

bool lasting_may_undo_edits(const struct lasting *lasting)
{
	return lasting->state && edit_count(lasting) &&
	       !memory_read_word(lasting->memory, LASTING_AT(lasting, frames));
}

void lasting_undo_edits(const struct lasting *lasting, const struct process *process)
{
	uint64_t code = 0, inode = 0; /* the last answer, as the edits of one file are together */

	for (uint64_t i = gate_count(lasting); i--;)
		memory_write_word(lasting->memory, LASTING_AT(lasting, gates[i].is_known), false);
	for (uint64_t i = edit_count(lasting); i--;) {
		struct edit edit;
		uint64_t word;

		if (!memory_read(lasting->memory, LASTING_AT(lasting, edits[i]), &edit,
				 sizeof(edit)))
			continue;
		if (edit.code && edit.code != code) {
			code = edit.code;
			inode = room_code_inode(process, code);
		}
		if ((!edit.code || edit.inode == inode) &&
		    memory_read(lasting->memory, edit.address, &word, sizeof(word)) &&
		    word == edit.changed)
			memory_write_word(lasting->memory, edit.address, edit.original);
	}
	memory_write_word(lasting->memory, LASTING_AT(lasting, edit_count), 0);
}
