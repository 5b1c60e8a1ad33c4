#include "user/binary/lines.h"

#include "user/binary/dwarf_entries.h"
#include "user/binary/folded_lines.h"
#include "user/binary/inlined_calls.h"
#include "user/binary/unlisted_functions.h"

#include <dwarf.h>

/* What the unit at hand says of an address. */
struct finding {
	bool is_settled, has_line;
	bool begins_at_symbol; /* its function does */
	struct line line;
	Dwarf_Die function; /* its `addr` is NULL if there is none */
};

struct search {
	const struct lookup *lookup;
	const struct functions *functions;
	void (*answer)(struct search *search, size_t index);
	struct finding *findings; /* for each address */
	struct unit *unit;
	size_t *found; /* the indexes of those that the unit has lines for */
	size_t found_count;
	struct inlined_calls
		calls; /* of the last function, which the next address is often in too */
};

static bool has_open_address(const struct search *search, struct unit *unit)
{
	struct code_ranges ranges = { .unit = unit, .entry = &unit->top };

	for (struct span range; code_ranges_next(&ranges, &range);)
		for_each_address(i, search->lookup, range.start, range.end)
			if (!search->findings[i].is_settled)
				return true;
	return false;
}

static void note_line(void *context, const struct line_row *row)
{
	struct search *search = context;

	for_each_address(i, search->lookup, row->start, row->end) {
		struct finding *finding = &search->findings[i];

		if (finding->is_settled || finding->has_line)
			continue;
		finding->has_line = true;
		finding->line = row->line;
		search->found[search->found_count++] = i;
	}
}

/* gold leaves a dropped function at its offset in its section, which need not be 0. Only the symbol
 * table tells it from the function that is really there. */
static void note_function(void *context, Dwarf_Die *entry, struct span range, size_t index)
{
	struct search *search = context;
	const struct function *function = &search->functions->all[index];
	struct finding *finding = &search->findings[index];
	bool begins_at_symbol = function->count && function->symbols->address == range.start;

	if (finding->has_line && begins_at_symbol >= finding->begins_at_symbol) {
		finding->function = *entry;
		finding->begins_at_symbol = begins_at_symbol;
	}
}

/* An address belongs to the unit that has a line for it. The unit's own ranges may be those of
 * dropped code, but a sequence of lines always shows where its section begins. */
static void search_unit(void *context, struct unit *unit)
{
	struct search *search = context;

	search->unit = unit;
	search->found_count = 0;
	if (has_open_address(search, unit))
		unit_visit_lines(unit, note_line, search);
	if (search->found_count)
		unit_visit_functions(unit, search->lookup, note_function, search);
	for (size_t i = 0; i < search->found_count; i++) {
		search->answer(search, search->found[i]);
		search->findings[search->found[i]] = (struct finding){ .is_settled = true };
	}
	inlined_calls_deinit(&search->calls);
}

static bool search_units(const struct lookup *lookup,
			 void (*answer)(struct search *search, size_t index), bool answers_folded)
{
	SCOPED struct finding *findings = NEW_ARRAY(struct finding, lookup->count);
	SCOPED size_t *found = NEW_ARRAY(size_t, lookup->count);
	SCOPED_FUNCTIONS struct functions functions = functions_read(lookup);
	struct search search = { lookup, &functions, answer, findings, .found = found };

	functions_add_unlisted(&functions, lookup);
	for (size_t i = 0; i < lookup->count; i++)
		findings[i].is_settled = functions.all[i].is_folded;

	return units_visit(lookup, search_unit, &search) &&
	       (!answers_folded || folded_lines_answer(lookup, &functions));
}

static void answer_lines(struct search *search, size_t index)
{
	const struct lookup *lookup = search->lookup;
	struct finding *finding = &search->findings[index];
	struct inlined_calls *calls = &search->calls;

	if (!finding->function.addr) {
		struct source source = { .file = unit_file(search->unit, finding->line.file),
					 .line = finding->line.number };

		if (unit_lacks_split(search->unit) && lookup->lack_split)
			lookup->lack_split(lookup->context);
		lookup->answer(lookup->context, index, &source, 1);
		return;
	}
	if (calls->function.addr != finding->function.addr) {
		inlined_calls_deinit(calls);
		*calls = inlined_calls_read(search->unit, &finding->function);
	}

	struct call_path path = inlined_calls_at(calls, lookup->addresses[index]);

	inlined_calls_answer(calls, &path, finding->line, lookup, index);
}

bool lookup_lines(const struct lookup *lookup)
{
	return search_units(lookup, answer_lines, true);
}

struct call {
	uint64_t return_address;
	const char *callee;
};

/* DWARF 4 has call sites only as an extension of GNU's, with other attributes. */
static bool note_callee(void *context, Dwarf_Die *entry)
{
	struct call *call = context;
	bool is_gnu = dwarf_tag(entry) == DW_TAG_GNU_call_site;
	Dwarf_Attribute origin;
	Dwarf_Die callee;

	if ((is_gnu || dwarf_tag(entry) == DW_TAG_call_site) &&
	    entry_address(entry, is_gnu ? DW_AT_low_pc : DW_AT_call_return_pc) ==
		    call->return_address &&
	    dwarf_attr(entry, is_gnu ? DW_AT_abstract_origin : DW_AT_call_origin, &origin) &&
	    dwarf_formref_die(&origin, &callee))
		call->callee = entry_symbol(&callee);
	return !call->callee;
}

static void answer_callee(struct search *search, size_t index)
{
	const struct lookup *lookup = search->lookup;
	struct call call = { lookup->addresses[index] + 1, NULL };

	if (search->findings[index].function.addr)
		entry_visit_tree(&search->findings[index].function, note_callee, &call);
	if (call.callee)
		lookup->answer(lookup->context, index, &(struct source){ .function = call.callee },
			       1);
}

bool lookup_callees(const struct lookup *lookup)
{
	return search_units(lookup, answer_callee, false);
}
