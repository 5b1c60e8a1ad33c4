#include "user/gate/unwinders.h"

#include "user/arch/thread_registers.h"
#include "user/base/text.h"
#include "user/gate/persistent.h"

#include <string.h>

#define NO_HEADER (-1)
#define MAX_STATIC_RECORDS 64

/* One gate, and the file that it was made for. */
struct subject {
	const struct process *process;
	const struct mapped_module *modules;
	size_t module_count;
	struct persistent persistent;
	const struct gate_header *header;
	const struct mapped_module *allocator;
	Elf *elf;
	struct gate_inside inside;
	struct gate_facts facts;
};

static int find_header(Elf *elf, uint32_t type)
{
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == type)
			return i;
	return NO_HEADER;
}

/* How well a running program can do without a header; 0 if it cannot. The note that is aligned to 8
 * holds the same as PT_GNU_PROPERTY, and another may hold the build id. A static program reads
 * PT_GNU_STACK late in its start, whereas the dynamic linker is done with it. */
static int dispensability(Elf *elf, const GElf_Phdr *header)
{
	switch (header->p_type) {
	case PT_NULL:
	case PT_GNU_PROPERTY:
		return 5;
	case PT_NOTE:
		return header->p_align == 8 ? 4 : 2;
	case PT_GNU_STACK:
		return find_header(elf, PT_DYNAMIC) == NO_HEADER ? 1 : 3;
	default:
		return 0;
	}
}

static int spare_header(Elf *elf, int taken)
{
	int best = NO_HEADER, best_rank = 0;
	GElf_Phdr header;

	for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
		if (i != taken && dispensability(elf, &header) > best_rank) {
			best = i;
			best_rank = dispensability(elf, &header);
		}
	}
	return best;
}

/* Where the process has a program header; or 0. */
static uint64_t header_address(const struct subject *subject, int index)
{
	GElf_Ehdr file;
	GElf_Phdr segment;

	if (index == NO_HEADER || !gelf_getehdr(subject->elf, &file))
		return 0;

	uint64_t offset = file.e_phoff + index * sizeof(Elf64_Phdr);

	for (int i = 0; gelf_getphdr(subject->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD && offset - segment.p_offset < segment.p_filesz)
			return subject->allocator->bias + segment.p_vaddr + offset -
			       segment.p_offset;
	return 0;
}

/* Each word is right by itself. A header that is to be of another type is none meanwhile. The flags
 * do not say that it is code, so a program that moves its code to huge pages leaves it alone.
 * They also keep the word from being zero, which any fresh memory would match when it is undone. */
static bool set_header(const struct subject *subject, uint64_t header, uint32_t type,
		       uint64_t start, uint64_t size)
{
	struct persistent log = subject->persistent;
	uint64_t flags = (uint64_t)PF_R << 32, address = start - subject->allocator->bias;
	bool has_type = (uint32_t)memory_read_word(log.memory, header) == type;

	log.code = subject->header->code;
	log.inode = subject->header->inode;
	return (has_type || persistent_edit(&log, header, flags | PT_NULL)) &&
	       persistent_edit(&log, header + offsetof(Elf64_Phdr, p_memsz), size) &&
	       persistent_edit(&log, header + offsetof(Elf64_Phdr, p_vaddr), address) &&
	       persistent_edit(&log, header, flags | type);
}

/* The gate becomes one more segment of the allocator's file. A static program may have had no
 * table, and have registered its own records with libgcc, which looks at those first. */
static bool edit_headers(const struct subject *subject)
{
	const struct gate_facts *facts = &subject->facts;
	int for_gate = spare_header(subject->elf, NO_HEADER);
	int for_table = facts->original_table ? find_header(subject->elf, PT_GNU_EH_FRAME)
					      : spare_header(subject->elf, for_gate);
	uint64_t gate = header_address(subject, for_gate),
		 table = header_address(subject, for_table);

	return gate && table &&
	       set_header(subject, table, PT_GNU_EH_FRAME, facts->table, facts->table_size) &&
	       set_header(subject, gate, PT_LOAD, facts->start, facts->end - facts->start);
}

/* ELF addresses; 0 for those that a file does not have. */
struct glibc_symbols {
	uint64_t find_object, linker_globals;
	uint64_t main_record, records, record_count; /* of a static program */
};

static void note_symbol(struct glibc_symbols *found, const struct symbol *symbol)
{
	if (!strcmp(symbol->name, "_dl_find_object"))
		found->find_object = symbol->address;
	else if (!strcmp(symbol->name, "_rtld_global_ro"))
		found->linker_globals = symbol->address;
	else if (!strcmp(symbol->name, "_dlfo_main"))
		found->main_record = symbol->address;
	else if (!strcmp(symbol->name, "_dlfo_nodelete_mappings"))
		found->records = symbol->address;
	else if (!strcmp(symbol->name, "_dlfo_nodelete_mappings_size"))
		found->record_count = symbol->address;
}

static struct glibc_symbols symbols_of(Elf *elf)
{
	struct glibc_symbols found = { 0 };

	for_each_symbol(each, elf)
		note_symbol(&found, &each.symbol);
	return found;
}

/* How glibc's record of a range of code begins. Later versions have more members. */
struct object_record {
	uint64_t start, end, link_map, table;
};

/* The address of the record for the program's code, which is also read into RECORD; or 0. */
static uint64_t find_code_record(const struct subject *subject, const struct glibc_symbols *symbols,
				 struct object_record *record)
{
	const struct mapped_module *program = subject->allocator;
	struct memory *memory = subject->persistent.memory;
	uint64_t start = program->bias + program->module->segments->address;
	uint64_t end = start + program->module->segments->size;
	uint64_t records = memory_read_word(memory, program->bias + symbols->records);
	uint64_t count = memory_read_word(memory, program->bias + symbols->record_count);
	uint64_t limit = records + MIN(count, MAX_STATIC_RECORDS) * 2 * sizeof(*record);

	for (uint64_t at = records; at < limit && memory_read(memory, at, record, sizeof(*record));
	     at += sizeof(uint64_t))
		if (start - record->start < page_bytes() && record->end - end < page_bytes())
			return at;
	return 0;
}

/* A static program has a record for each of its segments, which it makes from its headers as it
 * starts. It leaves the record for a main program in one piece empty, so the gate can have that. */
static bool edit_static_records(const struct subject *subject)
{
	const struct persistent *log = &subject->persistent;
	const struct gate_facts *facts = &subject->facts;
	struct glibc_symbols symbols = symbols_of(subject->elf);
	uint64_t spare = subject->allocator->bias + symbols.main_record;
	struct object_record of_main, of_code;

	if (!symbols.find_object)
		return true;
	if (!symbols.main_record || !memory_read(log->memory, spare, &of_main, sizeof(of_main)))
		return false;
	if (!of_main.end)
		return true; /* they are yet to be made */

	uint64_t code = find_code_record(subject, &symbols, &of_code);

	return code && !span_holds((struct span){ of_main.start, of_main.end }, facts->allocator) &&
	       persistent_edit(log, code + offsetof(struct object_record, table), facts->table) &&
	       persistent_edit(log, spare + offsetof(struct object_record, table), facts->table) &&
	       persistent_edit(log, spare + offsetof(struct object_record, link_map),
			       of_code.link_map) &&
	       persistent_edit(log, spare + offsetof(struct object_record, end), facts->end) &&
	       persistent_edit(log, spare + offsetof(struct object_record, start), facts->start);
}

static bool is_libc(struct module *module)
{
	const char *name = path_name(module->name.path);

	return starts_with(name, "libc.so") || starts_with(name, "libc-2.");
}

static bool is_linker(struct module *module)
{
	return module_known_symbols(module)->is_dynamic_linker;
}

static const struct mapped_module *find_module(const struct subject *subject,
					       bool (*is_wanted)(struct module *module))
{
	for (size_t i = 0; i < subject->module_count; i++)
		if (is_wanted(subject->modules[i].module))
			return &subject->modules[i];
	return NULL;
}

/* One gate's stand-in answers for all of its version. It goes on to what was there before, unless
 * it has been there before itself, and might be in the chain already. */
static bool replace_find_object(const struct subject *subject, const struct mapped_module *linker,
				uint64_t pointer)
{
	const struct persistent *log = &subject->persistent;
	uint64_t present = memory_read_word(log->memory, pointer);
	uint64_t earlier = memory_read_word(log->memory, PERSISTENT_AT(log, find_object));
	uint64_t code = linker->bias + linker->module->segments->address;

	if (present - code >= linker->module->segments->size) {
		SCOPED_GATES struct gate_list list = gate_list_read(subject->process, log->memory);
		const struct gate *gate = gate_list_find(&list, present);

		if (!gate || gate->header->version == gate_version() || earlier)
			return gate && gate->header->version == gate_version();
	}
	return memory_write_word(log->memory, PERSISTENT_AT(log, find_object), present) &&
	       persistent_edit(log, pointer, subject->inside.find_object);
}

/* libc's _dl_find_object only goes on through a pointer among the dynamic linker's globals, so
 * that pointer is changed. musl has no _dl_find_object, nor has glibc before 2.35. */
static bool edit_dynamic_lookup(const struct subject *subject)
{
	const struct mapped_module *libc = find_module(subject, is_libc);
	const struct mapped_module *linker = find_module(subject, is_linker);

	if (!libc)
		return true;

	SCOPED_ELF Elf *libc_file = elf_file_open(libc->module->fd);
	SCOPED_ELF Elf *linker_file = linker ? elf_file_open(linker->module->fd) : NULL;
	uint64_t function = symbols_of(libc_file).find_object;
	size_t size = 0;
	const uint8_t *code = function ? elf_file_code(libc_file, function, &size) : NULL;
	uint64_t offset = code ? forwarding_offset(code, size) : 0;
	uint64_t globals = offset && linker ? symbols_of(linker_file).linker_globals : 0;

	return !function ||
	       (globals && replace_find_object(subject, linker, linker->bias + globals + offset));
}

/* A command is first held just after its exec, before the dynamic linker has read the headers of
 * the program and of itself. Then it has neither a library nor a thread pointer. */
static bool is_too_early(const struct subject *subject)
{
	struct thread_state state;

	return subject->module_count == 2 && thread_state_read(subject->process->pid, &state) &&
	       !state.thread_pointer;
}

/* NULL if the gate's allocator has been unloaded, whatever has taken its place. */
static const struct mapped_module *find_allocator(const struct subject *subject,
						  const struct gate_header *gate)
{
	if (maps_code_inode(subject->process, gate->code) != gate->inode)
		return NULL;
	for (size_t i = 0; i < subject->module_count; i++) {
		const struct mapped_module *mapped = &subject->modules[i];

		if (gate->code - mapped->bias - mapped->module->segments->address <
		    mapped->module->segments->size)
			return mapped;
	}
	return NULL;
}

bool unwinders_announce(const struct process *process, struct memory *memory,
			const struct mapped_module *modules, size_t count, const struct gate *gate)
{
	struct subject subject = {
		process,
		modules,
		count,
		.persistent = { .memory = memory, .state = gate->header->state },
		.header = gate->header,
		.inside = gate_inside(gate->header, gate->span.start),
	};
	uint64_t listed = persistent_list_gate(&subject.persistent, subject.inside.facts);

	subject.allocator = find_allocator(&subject, gate->header);
	if (!listed || !subject.allocator ||
	    !memory_read(memory, subject.inside.facts, &subject.facts, sizeof(subject.facts)))
		return true;
	if (is_too_early(&subject))
		return false;

	SCOPED_ELF Elf *elf = elf_file_open(subject.allocator->module->fd);

	subject.elf = elf;

	bool is_known = subject.facts.table && edit_headers(&subject) &&
			(find_module(&subject, is_linker) ? edit_dynamic_lookup(&subject)
							  : edit_static_records(&subject));

	memory_write_word(memory, listed + offsetof(struct listed_gate, is_known), is_known);
	return true;
}
