#include "user/probes/restartable.h"

#include "user/base/memory.h"
#include "user/binary/slots.h"

/* The words of the kernel's struct rseq_cs. */
enum { VERSION_AND_FLAGS, START, LENGTH, ABORT_HANDLER, DESCRIPTOR_WORDS };

DEFINE_ORDER(by_start, struct critical_section, it->start)

/* By convention the descriptors have a section to themselves, so that debuggers can find them. */
struct critical_sections critical_sections_read(Elf *elf)
{
	struct slot_table words = slot_table_read(elf, "__rseq_cs");
	struct critical_sections sections = { 0 };

	for (size_t i = 0; i + DESCRIPTOR_WORDS <= words.count; i += DESCRIPTOR_WORDS)
		*APPEND(sections.all, sections.count) = (struct critical_section){
			words.all[i + START].address,
			words.all[i + LENGTH].address,
			words.all[i + ABORT_HANDLER].address,
		};
	SORT(sections.all, sections.count, by_start);
	free(words.all);
	return sections;
}

static int by_holding(const void *key, const void *element)
{
	const struct critical_section *section = element;
	uint64_t address = *(const uint64_t *)key;

	return address < section->start ? -1 : address - section->start >= section->length;
}

const struct critical_section *critical_section_at(const struct critical_sections *sections,
						   uint64_t address)
{
	return SEARCH(&address, sections->all, sections->count, by_holding);
}
