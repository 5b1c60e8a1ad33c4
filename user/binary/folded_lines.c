#include "user/binary/folded_lines.h"

#include "user/base/hash.h"
#include "user/base/text.h"
#include "user/binary/dwarf_entries.h"
#include "user/binary/inlined_calls.h"

#include <dwarf.h>

/* What is known of one address. A first pass over the units collects the candidates, and a second
 * answers. */
struct fold {
	struct symbol_keys *keys; /* of the function's symbols */
	size_t key_count;

	/* The sequences of the unit at hand that have a line for it: one for each function folded
	 * there. */
	struct line_row *rows;
	size_t row_count;

	/* Of the function whose DWARF entry kept its address. */
	struct call_path path;
	size_t call_count;
	bool has_path;

	/* The definitions of all the folded functions, and of those that the call site may mean. */
	struct candidates {
		uint64_t symbol, place; /* hashes, of the first */
		bool any, differ_in_symbol, differ_in_place;
	} all, called;

	bool is_answered;
};

struct search {
	const struct lookup *lookup;
	struct fold **folds; /* for each address; NULL if its code is not folded */
	void (*visit)(struct search *search, size_t index, Dwarf_Die *function, uint64_t key);
	struct unit *unit;
	size_t *found; /* the indexes of those that the unit has lines for */
	size_t found_count;
};

static void note_row(void *context, const struct line_row *row)
{
	struct search *search = context;

	for_each_address(i, search->lookup, row->start, row->end) {
		struct fold *fold = search->folds[i];

		if (!fold)
			continue;
		if (!fold->row_count)
			search->found[search->found_count++] = i;
		*APPEND(fold->rows, fold->row_count) = *row;
	}
}

static bool is_folded_here(const struct fold *fold, uint64_t key)
{
	for (size_t i = 0; i < fold->key_count; i++)
		if (has_key(fold->keys[i], key))
			return true;
	return false;
}

static bool visit_if_folded_here(void *context, Dwarf_Die *entry)
{
	struct search *search = context;
	const char *symbol =
		dwarf_tag(entry) == DW_TAG_subprogram && !dwarf_hasattr(entry, DW_AT_declaration)
			? entry_symbol(entry)
			: NULL;
	uint64_t key = symbol ? lookup_key(symbol) : 0;

	for (size_t i = 0; key && i < search->found_count; i++)
		if (is_folded_here(search->folds[search->found[i]], key))
			search->visit(search, search->found[i], entry, key);
	return true;
}

static void search_unit(void *context, struct unit *unit)
{
	struct search *search = context;
	const struct lookup *lookup = search->lookup;

	search->unit = unit;
	search->found_count = 0;
	unit_visit_lines(unit, note_row, search);
	if (!search->found_count)
		return;
	entry_visit_tree(unit_root(unit), visit_if_folded_here, search);
	if (unit_lacks_split(unit) && lookup->lack_split)
		lookup->lack_split(lookup->context);
	for (size_t i = 0; i < search->found_count; i++)
		search->folds[search->found[i]]->row_count = 0;
}

static struct line declaration_of(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Word file = UINT32_MAX, number = 0;

	/* After link-time optimisation, it may count in the files of another unit. */
	if (dwarf_attr_integrate(function, DW_AT_decl_file, &attribute) &&
	    attribute.cu == function->cu)
		dwarf_formudata(&attribute, &file);
	dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_line, &attribute), &number);
	return (struct line){ file, number };
}

static void add_candidate(struct candidates *candidates, uint64_t symbol, uint64_t place)
{
	if (!candidates->any)
		*candidates = (struct candidates){ symbol, place, .any = true };
	candidates->differ_in_symbol |= symbol != candidates->symbol;
	candidates->differ_in_place |= place != candidates->place;
}

static void collect_candidates(struct search *search, size_t index, Dwarf_Die *function,
			       uint64_t key)
{
	uint64_t address = search->lookup->addresses[index];
	struct fold *fold = search->folds[index];
	struct line declared = declaration_of(function);
	const char *file = unit_file(search->unit, declared.file);
	uint64_t place = hash_add_text(declared.number, file ? path_name(file) : "");

	add_candidate(&fold->all, key, place);
	if (key == lookup_callee_key(search->lookup, index))
		add_candidate(&fold->called, key, place);
	if (fold->has_path || !entry_holds(search->unit, function, address))
		return;

	SCOPED_CALLS struct inlined_calls calls = inlined_calls_read(search->unit, function);

	fold->path = inlined_calls_at(&calls, address);
	fold->call_count = calls.count;
	fold->has_path = true;
}

/* A function's sequence opens on the line that declares it, or on the brace soon after. */
static const struct line_row *row_of(const struct search *search, const struct fold *fold,
				     Dwarf_Die *function, bool is_here)
{
	struct line declared = declaration_of(function);
	const char *file = unit_file(search->unit, declared.file);
	const struct line_row *nearest = NULL;

	if (is_here && fold->row_count == 1)
		return fold->rows;
	for (const struct line_row *row = fold->rows; row < fold->rows + fold->row_count; row++)
		if (row->opening.number >= declared.number &&
		    (!nearest || row->opening.number < nearest->opening.number) &&
		    (!file || !strcmp(file, unit_file(search->unit, row->opening.file) ?: "")))
			nearest = row;
	return nearest;
}

static bool is_at_zero(struct unit *unit, Dwarf_Die *function)
{
	struct code_ranges ranges = { .unit = unit, .entry = function };

	return (dwarf_hasattr(function, DW_AT_low_pc) || dwarf_hasattr(function, DW_AT_ranges)) &&
	       !code_ranges_next(&ranges, &(struct span){ 0 });
}

static void answer_from(struct search *search, size_t index, Dwarf_Die *function, uint64_t key)
{
	const struct lookup *lookup = search->lookup;
	struct fold *fold = search->folds[index];
	const struct candidates *candidates = fold->called.any ? &fold->called : &fold->all;
	bool is_here = entry_holds(search->unit, function, lookup->addresses[index]);
	bool was_moved = fold->called.any && fold->has_path && is_at_zero(search->unit, function);

	if (fold->is_answered || candidates->differ_in_place || !(is_here || was_moved) ||
	    (fold->called.any && key != fold->called.symbol))
		return;

	const struct line_row *row = row_of(search, fold, function, is_here);
	SCOPED_CALLS struct inlined_calls calls = inlined_calls_read(search->unit, function);
	bool knows_path = is_here || !calls.count;
	struct call_path path =
		knows_path ? inlined_calls_at(&calls, lookup->addresses[index]) : fold->path;

	fold->is_answered = row && (knows_path || calls.count == fold->call_count);
	if (fold->is_answered && candidates->differ_in_symbol) {
		/* The instances of a template have the same lines, but inline calls of other names.
		 */
		struct source place = inlined_calls_place(&calls, &path, 0, row->line);

		lookup->answer(lookup->context, index, &place, 1);
	} else if (fold->is_answered) {
		inlined_calls_answer(&calls, &path, row->line, lookup, index);
	}
}

static struct fold *fold_create(const struct function *function)
{
	struct fold *fold = NEW(struct fold);

	for (size_t i = 0; i < function->count; i++)
		*APPEND(fold->keys, fold->key_count) = symbol_keys(&function->symbols[i]);
	return fold;
}

bool folded_lines_answer(const struct lookup *lookup, const struct functions *functions)
{
	SCOPED struct fold **folds = NEW_ARRAY(struct fold *, lookup->count);
	SCOPED size_t *found = NEW_ARRAY(size_t, lookup->count);
	struct search first = { lookup, folds, collect_candidates, .found = found };
	struct search second = { lookup, folds, answer_from, .found = found };
	bool any = false;

	for (size_t i = 0; i < lookup->count; i++) {
		folds[i] = functions->all[i].is_folded ? fold_create(&functions->all[i]) : NULL;
		any |= functions->all[i].is_folded;
	}

	bool read = !any || (units_visit(lookup, search_unit, &first) &&
			     units_visit(lookup, search_unit, &second));

	for (size_t i = 0; i < lookup->count; i++) {
		if (folds[i]) {
			free(folds[i]->keys);
			free(folds[i]->rows);
		}
		free(folds[i]);
	}
	return read;
}
