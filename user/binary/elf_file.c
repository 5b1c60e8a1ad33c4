#include "user/binary/elf_file.h"

#include "user/arch/instruction.h"
#include "user/base/memory.h"

#include <elfutils/libdwelf.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#define MAX_BUILD_ID_BYTES 64
#define MAX_HEADERS 4096

static void supply_zeros(int number, siginfo_t *fault, void *context)
{
	char *start = (char *)fault->si_addr - (uintptr_t)fault->si_addr % page_bytes();

	if (fault->si_code != BUS_ADRERR ||
	    mmap(start, page_bytes(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
		    MAP_FAILED) {
		signal(number, SIG_DFL);
		raise(number);
	}
}

static void prepare(void)
{
	struct sigaction action = { .sa_sigaction = supply_zeros, .sa_flags = SA_SIGINFO };

	elf_version(EV_CURRENT);
	sigaction(SIGBUS, &action, NULL);
}

/* libelf allocates for each section, however many the file claims. */
static bool has_sane_header(int fd)
{
	Elf64_Ehdr header;

	return pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
	       header.e_phnum <= MAX_HEADERS && header.e_shnum <= MAX_HEADERS &&
	       (header.e_shnum || !header.e_shoff);
}

/* libelf would inflate or copy any other, whatever its size. No linker writes such tables. */
static bool is_read_in_place(Elf_Scn *section)
{
	GElf_Shdr header;

	return gelf_getshdr(section, &header) && !(header.sh_flags & SHF_COMPRESSED) &&
	       (header.sh_type == SHT_STRTAB || header.sh_offset % 8 == 0);
}

static bool are_names_in_place(Elf *elf, size_t *names)
{
	return !elf_getshdrstrndx(elf, names) && is_read_in_place(elf_getscn(elf, *names));
}

/* libelf maps a file privately, and the kernel puts the breakpoints of uprobes that are for all
 * processes into every such mapping, ours too. It leaves a shared one as the file is. */
static void map_without_breakpoints(Elf *elf, int fd)
{
	size_t size = 0;
	char *private = elf_rawfile(elf, &size);
	void *shared = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);

	if (shared != MAP_FAILED &&
	    mremap(shared, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, private) == MAP_FAILED)
		munmap(shared, size);
}

Elf *elf_file_open(int fd)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	GElf_Ehdr header;
	size_t names;

	pthread_once(&once, prepare);

	Elf *elf = has_sane_header(fd) ? elf_begin(fd, ELF_C_READ_MMAP, NULL) : NULL;

	if (elf)
		map_without_breakpoints(elf, fd);
	if (elf && gelf_getehdr(elf, &header) && header.e_ident[EI_CLASS] == ELFCLASS64 &&
	    header.e_ident[EI_DATA] == ELFDATA2LSB && header.e_machine == ELF_MACHINE &&
	    (!elf_nextscn(elf, NULL) || are_names_in_place(elf, &names)))
		return elf;
	elf_end(elf);
	return NULL;
}

Elf_Scn *elf_file_section(Elf *elf, const char *name)
{
	return elf_file_next_section(elf, NULL, name);
}

Elf_Scn *elf_file_next_section(Elf *elf, Elf_Scn *after, const char *name)
{
	size_t names;

	if (!are_names_in_place(elf, &names))
		return NULL;
	for (Elf_Scn *section = after; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;

		if (gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS &&
		    !strcmp(elf_strptr(elf, names, header.sh_name) ?: "", name))
			return section;
	}
	return NULL;
}

struct cursor elf_file_raw_section(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	size_t size = 0;
	const uint8_t *file = (const uint8_t *)elf_rawfile(elf, &size);

	if (!gelf_getshdr(section, header))
		*header = (GElf_Shdr){ 0 };

	struct cursor rest = cursor_from((struct cursor){ file, size, false }, header->sh_offset);

	return cursor_take(&rest, header->sh_size);
}

struct cursor elf_file_bytes(Elf *elf, const char *section_name)
{
	return elf_file_raw_section(elf, elf_file_section(elf, section_name), &(GElf_Shdr){ 0 });
}

char *hexadecimal(const void *bytes, size_t length)
{
	char *text = xcalloc(2 * length + 1, 1);

	for (size_t i = 0; i < length; i++)
		snprintf(text + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
	return text;
}

char *elf_file_build_id(Elf *elf)
{
	const void *bytes;
	ssize_t length = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;

	return length > 1 && length <= MAX_BUILD_ID_BYTES ? hexadecimal(bytes, length) : NULL;
}

const uint8_t *elf_file_code(Elf *elf, uint64_t address, size_t *length)
{
	size_t file_size;
	const uint8_t *file = (const uint8_t *)elf_rawfile(elf, &file_size);
	GElf_Phdr segment;

	for (int i = 0; file && gelf_getphdr(elf, i, &segment); i++) {
		uint64_t into = address - segment.p_vaddr;

		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X) ||
		    into >= segment.p_filesz || segment.p_offset > file_size ||
		    into >= file_size - segment.p_offset)
			continue;
		*length = MIN(segment.p_filesz, file_size - segment.p_offset) - into;
		return file + segment.p_offset + into;
	}
	return NULL;
}

uint64_t elf_file_offset(Elf *elf, uint64_t address)
{
	size_t length;
	const uint8_t *code = elf_file_code(elf, address, &length);

	return code ? code - (const uint8_t *)elf_rawfile(elf, NULL) : 0;
}

static bool next_table(struct symbols *at)
{
	GElf_Shdr header;

	while (at->elf && (at->table = elf_nextscn(at->elf, at->table))) {
		bool is_readable = gelf_getshdr(at->table, &header) &&
				   (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) &&
				   is_read_in_place(at->table) &&
				   is_read_in_place(elf_getscn(at->elf, header.sh_link));
		Elf_Data *data = is_readable ? elf_getdata(at->table, NULL) : NULL;

		if (data && data->d_buf && data->d_size >= sizeof(*at->next)) {
			at->next = data->d_buf;
			at->end = at->next + data->d_size / sizeof(*at->next);
			at->names = header.sh_link;
			return true;
		}
	}
	return false;
}

bool symbols_next(struct symbols *at)
{
	while (at->next != at->end || next_table(at)) {
		const Elf64_Sym *entry = at->next++;

		if (entry->st_shndx == SHN_UNDEF ||
		    (at->holding && *at->holding - entry->st_value >= entry->st_size))
			continue;
		at->symbol = (struct symbol){ elf_strptr(at->elf, at->names, entry->st_name),
					      entry->st_value, entry->st_size,
					      GELF_ST_TYPE(entry->st_info),
					      GELF_ST_BIND(entry->st_info) };
		if (at->symbol.name && *at->symbol.name)
			return true;
	}
	return false;
}

bool elf_file_function_at(Elf *elf, uint64_t address, struct symbol *function)
{
	function->name = NULL;
	for (struct symbols at = { .elf = elf, .holding = &address }; symbols_next(&at);)
		if (at.symbol.type == STT_FUNC &&
		    (!function->name || at.symbol.size < function->size))
			*function = at.symbol;
	return function->name;
}

struct symbol elf_file_export(Elf *elf, const char *name)
{
	struct symbol found = { .name = name };

	for_each_symbol(at, elf)
		if (at.symbol.binding != STB_LOCAL &&
		    (at.symbol.type == STT_FUNC || found.type != STT_FUNC) &&
		    !strcmp(at.symbol.name, name))
			found = at.symbol;
	return found;
}
