/* All that differs between versions of the JDK is here. */
#include "user/runtimes/hotspot/jvm.h"

#include "user/base/memory.h"

#include <string.h>

#define FIELD(names) tables_field(tables, names)
#define MAX_COUNTERS 2048
#define FIRST_TO_TRIM_INTERPRETER 10
#define FIRST_WITHOUT_ZERO_BYTES 20
#define MAX_INTERPRETER_PADDING 1024

static const struct jvm_field none = { 0, 0 }, pointer = { 0, sizeof(uint64_t) },
			      integer = { 0, sizeof(int32_t) };

uint64_t jvm_value(const struct jvm *jvm, uint64_t object, struct jvm_field field)
{
	return target_read_number(jvm->memory, object + field.offset, MIN(field.size, 8));
}

static struct jvm_field optional(struct tables *tables, const char *names)
{
	return tables_have(tables, names) ? FIELD(names) : none;
}

/* JDK 8 calls itself version 25, so it is known by its single code heap. */
static bool is_jdk_8(const struct tables *tables)
{
	return tables_have(tables, "CodeCache._heap");
}

static uint64_t version_of(const struct jvm *jvm, struct tables *tables)
{
	uint64_t major = tables_static(tables, "Abstract_VM_Version._vm_major_version");

	return is_jdk_8(tables) ? 8 : jvm_value(jvm, major, integer);
}

static void describe_walk(struct hotspot *walk, struct tables *tables)
{
	/* The count of references is in the low half of the hash's field, or in one of its own. */
	unsigned count_at = FIELD("Symbol._hash_and_refcount|Symbol._refcount").offset;
	/* The tables leave out the pool's version, which follows its length. */
	struct jvm_field length = FIELD("ConstantPool._length");

	*walk = (struct hotspot){
		.symbol_mask = ~((uint64_t)UINT16_MAX << count_at % 8 * 8),
		.block_used = FIELD("HeapBlock::Header._used"),
		.header_size = FIELD("CodeBlob._header_size"),
		.frame_size = FIELD("CodeBlob._frame_size"),
		.oop_maps = FIELD("CodeBlob._oop_maps"),
		.compile_id = FIELD("nmethod._compile_id"),
		.original_pc = FIELD("nmethod._orig_pc_offset"),
		.deopt_handler = FIELD("nmethod._deopt_handler_entry_offset|" /* from 26 */
				       "nmethod._deopt_handler_offset|"
				       "CompiledMethod._deopt_handler_begin|"
				       "nmethod._deoptimize_offset"),
		.deopt_handle_handler = optional(tables, "nmethod._deopt_mh_handler_offset|"
							 "CompiledMethod._deopt_mh_handler_begin|"
							 "nmethod._deoptimize_mh_offset"),
		.block_bytes = tables_size(tables, "HeapBlock"),
		.nmethod_bytes = tables_size(tables, "nmethod"),
		.const_method = FIELD("Method._constMethod"),
		.name_index = FIELD("ConstMethod._name_index"),
		.constants = FIELD("ConstMethod._constants"),
		.pool_version = { length.offset + length.size, integer.size },
		.pool_holder = FIELD("ConstantPool._pool_holder"),
		.class_name = FIELD("Klass._name"),
		.symbol_length = FIELD("Symbol._length"),
		.symbol_body = FIELD("Symbol._body"),
		.const_method_bytes = tables_size(tables, "ConstMethod"),
		.pool_bytes = tables_size(tables, "ConstantPool"),
		.bytecode_pointer_at = is_jdk_8(tables) ? -56 : -64,
	};
}

static struct jvm_place place_of_metadata(struct tables *tables)
{
	if (tables_have(tables, "CodeBlob._mutable_data")) /* from 25 */
		return (struct jvm_place){ FIELD("CodeBlob._mutable_data"),
					   FIELD("CodeBlob._relocation_size"), none };
	if (tables_have(tables, "nmethod._immutable_data")) /* 23 and 24 */
		return (struct jvm_place){ none, FIELD("CodeBlob._data_offset"),
					   FIELD("nmethod._metadata_offset") };
	return (struct jvm_place){ none, FIELD("nmethod._metadata_offset"), none };
}

static void describe_nmethods(struct jvm *jvm, struct tables *tables)
{
	struct jvm_field immutable = optional(tables, "nmethod._immutable_data");
	struct jvm_field code = optional(tables, "CodeBlob._code_begin");
	struct jvm_field scopes = optional(tables, "CompiledMethod._scopes_data_begin");

	jvm->blob_name = FIELD("CodeBlob._name");
	jvm->method = FIELD("nmethod._method|CompiledMethod._method");
	jvm->code.base = code;
	jvm->code.offset = code.size ? none : FIELD("CodeBlob._code_offset");
	jvm->pc_descs.base = jvm->pc_descs_end.base = immutable;
	jvm->pc_descs.offset = FIELD("nmethod._scopes_pcs_offset");
	jvm->pc_descs_end.offset = FIELD(immutable.size ? "nmethod._scopes_data_offset"
							: "nmethod._dependencies_offset");
	jvm->scopes.base = scopes.size ? scopes : immutable;
	jvm->scopes.offset = scopes.size ? none : FIELD("nmethod._scopes_data_offset");
	jvm->metadata = place_of_metadata(tables);
	jvm->pc_offset = FIELD("PcDesc._pc_offset");
	jvm->scope_offset = FIELD("PcDesc._scope_decode_offset");
	jvm->pc_desc_bytes = tables_size(tables, "PcDesc");
}

static void describe_methods(struct jvm *jvm, struct tables *tables)
{
	jvm->code_size = FIELD("ConstMethod._code_size");
	jvm->flags = FIELD("ConstMethod._flags._flags|ConstMethod._flags");
	jvm->source_is_in_pool = tables_have(tables, "ConstantPool._source_file_name_index");
	jvm->source_index =
		FIELD("ConstantPool._source_file_name_index|InstanceKlass._source_file_name_index");
	jvm->pool_length = FIELD("ConstantPool._length");
	jvm->excluded_bytes = version_of(jvm, tables) >= FIRST_WITHOUT_ZERO_BYTES;
}

static struct code_heap read_heap(const struct jvm *jvm, struct tables *tables, uint64_t heap)
{
	uint64_t memory = heap + FIELD("CodeHeap._memory").offset;

	return (struct code_heap){
		.start = jvm_value(jvm, memory, FIELD("VirtualSpace._low")),
		.end = jvm_value(jvm, memory, FIELD("VirtualSpace._high_boundary")),
		.segment_map = jvm_value(jvm, heap + FIELD("CodeHeap._segmap").offset,
					 FIELD("VirtualSpace._low")),
		.segment_shift = jvm_value(jvm, heap, FIELD("CodeHeap._log2_segment_size")),
	};
}

static void find_code(struct jvm *jvm, struct tables *tables)
{
	struct hotspot *walk = &jvm->walk;
	uint64_t heaps = tables_static(tables, "CodeCache._heaps|CodeCache._heap"), count = 1;

	if (!is_jdk_8(tables)) {
		uint64_t array = jvm_value(jvm, heaps, pointer);

		count = jvm_value(jvm, array,
				  FIELD("GrowableArrayBase._len|GenericGrowableArray._len"));
		heaps = jvm_value(jvm, array, FIELD("GrowableArray<int>._data"));
	}
	for (size_t i = 0; i < MIN(count, MAX_CODE_HEAPS); i++) {
		walk->heaps[i] =
			read_heap(jvm, tables, jvm_value(jvm, heaps + i * pointer.size, pointer));
		walk->runtime.code_start =
			MIN(walk->runtime.code_start ?: UINT64_MAX, walk->heaps[i].start);
		walk->runtime.code_end = MAX(walk->runtime.code_end, walk->heaps[i].end);
	}
}

/* False until its bounds are settled: once it is generated, the room that it did not need goes to
 * other code. */
static bool find_interpreter(struct jvm *jvm, struct tables *tables)
{
	uint64_t queue =
		jvm_value(jvm, tables_static(tables, "AbstractInterpreter._code"), pointer);
	uint64_t start = jvm_value(jvm, queue, FIELD("StubQueue._stub_buffer"));
	uint64_t room = jvm_value(jvm, queue, FIELD("StubQueue._buffer_limit"));
	uint64_t used = jvm_value(jvm, queue, FIELD("StubQueue._queue_end"));

	jvm->walk.interpreter_start = start;
	jvm->walk.interpreter_end = start + room;
	return start && used &&
	       (room - used < MAX_INTERPRETER_PADDING ||
		version_of(jvm, tables) < FIRST_TO_TRIM_INTERPRETER);
}

/* The counters that jstat reads: a header, then entries that each give their own layout. */
static uint64_t find_counter(const struct jvm *jvm, uint64_t counters, const char *wanted)
{
	const struct jvm_field first = { 24, 4 }, count = { 28, 4 };
	const struct jvm_field length = { 0, 4 }, name_at = { 4, 4 }, value_at = { 16, 4 };
	uint64_t entry = counters + jvm_value(jvm, counters, first);
	char name[32];

	for (uint64_t left = MIN(jvm_value(jvm, counters, count), MAX_COUNTERS); left; left--) {
		target_read_text(jvm->memory, entry + jvm_value(jvm, entry, name_at), name,
				 sizeof(name));
		if (!strcmp(name, wanted))
			return entry + jvm_value(jvm, entry, value_at);
		entry += jvm_value(jvm, entry, length);
	}
	return 0;
}

/* With -XX:-UsePerfData the count of collections must do: a class that is on a stack can be
 * unloaded only by one that starts later. */
static uint64_t find_unloadings(const struct jvm *jvm, struct tables *tables)
{
	uint64_t counters = jvm_value(jvm, tables_static(tables, "PerfMemory._start"), pointer);
	uint64_t heap = jvm_value(jvm, tables_static(tables, "Universe._collectedHeap"), pointer);

	return find_counter(jvm, counters, "java.cls.unloadedClasses")
		       ?: heap + FIELD("CollectedHeap._total_collections").offset;
}

bool jvm_describe(struct runtime_layout *description, struct target_memory *memory, Elf *library,
		  uint64_t bias, const char **missing)
{
	struct jvm *jvm = (struct jvm *)description;
	struct tables *tables = &(struct tables){ .memory = memory, .bias = bias };

	jvm->memory = memory;
	tables_read(tables, library);
	describe_walk(&jvm->walk, tables);

	/* First, as all else that is read has been set up before the interpreter. */
	bool has_started = find_interpreter(jvm, tables);

	describe_nmethods(jvm, tables);
	describe_methods(jvm, tables);
	find_code(jvm, tables);
	jvm->walk.runtime.epoch_at = find_unloadings(jvm, tables);
	*missing = tables->missing;
	hash_table_clear(&tables->entries.table);
	return !*missing && has_started && description->code_end;
}
