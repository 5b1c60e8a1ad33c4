#include "user/runtimes/hotspot/methods.h"

#include "user/arch/instruction.h"
#include "user/base/text.h"

#include <string.h>

#define HAS_LINE_TABLE 1
#define MAX_LINE_TABLE_BYTES (64 * KIB)
#define MAX_SYMBOL_BYTES 1024
#define MAX_RESTORING_BYTES 1024

static const struct jvm_field pointer = { 0, sizeof(uint64_t) };

/* UNSIGNED5: digits of base 64, least first. A byte below 192 is the last, and so is the fifth. */
static uint32_t packed_number(struct cursor *bytes, uint8_t excluded)
{
	uint32_t number = 0;

	for (int digit = 0; digit < 5; digit++) {
		uint8_t byte = cursor_number(bytes, 1);

		number += (uint32_t)(byte - excluded) << 6 * digit;
		if (byte < 192)
			break;
	}
	return number;
}

static uint32_t packed_change(struct cursor *bytes, uint8_t excluded)
{
	uint32_t folded = packed_number(bytes, excluded);

	return folded >> 1 ^ -(folded & 1);
}

/* Each entry moves the bytecode and the line on: both in one byte, or each by a signed number. */
uint32_t packed_line(struct cursor *bytes, uint8_t excluded, uint32_t bytecode)
{
	uint32_t at = 0, line = 0, best_at = 0, best = 0;

	for (uint8_t byte; (byte = cursor_number(bytes, 1));) {
		at += byte == UINT8_MAX ? packed_change(bytes, excluded) : byte >> 3U;
		line += byte == UINT8_MAX ? packed_change(bytes, excluded) : byte & 7U;
		if (at == bytecode && !bytes->failed)
			return line;
		if (at < bytecode && at >= best_at) {
			best_at = at;
			best = line;
		}
	}
	return bytes->failed ? 0 : best;
}

static uint64_t place_in(const struct jvm *jvm, uint64_t nmethod, struct jvm_place place)
{
	return (place.base.size ? jvm_value(jvm, nmethod, place.base) : nmethod) +
	       jvm_value(jvm, nmethod, place.offset) + jvm_value(jvm, nmethod, place.further);
}

/* Where the scope of a return address is described; 0 if it is not. */
static uint64_t find_scope(const struct jvm *jvm, uint64_t nmethod, uint64_t address)
{
	uint64_t first = place_in(jvm, nmethod, jvm->pc_descs);
	uint64_t low = 0, high = (place_in(jvm, nmethod, jvm->pc_descs_end) - first) /
				 (jvm->pc_desc_bytes ?: 1);
	int64_t wanted = (int64_t)(address - place_in(jvm, nmethod, jvm->code));

	while (low < high) {
		uint64_t middle = low + (high - low) / 2,
			 desc = first + middle * jvm->pc_desc_bytes;
		int32_t offset = (int32_t)jvm_value(jvm, desc, jvm->pc_offset);

		if (offset == wanted)
			return jvm_value(jvm, desc, jvm->scope_offset);
		if (offset < wanted)
			low = middle + 1;
		else
			high = middle;
	}
	return 0;
}

size_t methods_at(const struct jvm *jvm, uint64_t nmethod, uint64_t address,
		  struct activation activations[MAX_SITE_FRAMES])
{
	uint64_t scope = find_scope(jvm, nmethod, address),
		 outermost = jvm_value(jvm, nmethod, jvm->method);
	uint64_t scopes = place_in(jvm, nmethod, jvm->scopes),
		 metadata = place_in(jvm, nmethod, jvm->metadata);
	size_t count = 0;

	/* The wrapper of a native method has no scopes, and nor has a call that cannot stop Java.
	 */
	if (!scope)
		activations[count++] = (struct activation){ outermost, NO_BYTECODE };
	while (scope && count < MAX_SITE_FRAMES) {
		uint8_t bytes[16];
		size_t length = target_read_some(jvm->memory, scopes + scope, bytes, sizeof(bytes));
		struct cursor packed = { bytes, length, false };

		scope = packed_number(&packed, jvm->excluded_bytes);

		uint64_t method = jvm_value(
			jvm,
			metadata + (packed_number(&packed, jvm->excluded_bytes) - 1) * pointer.size,
			pointer);
		uint32_t from_entry = packed_number(
			&packed, jvm->excluded_bytes); /* 0 is before the first bytecode */

		activations[count++] = (struct activation){ method, MAX(from_entry, 1) - 1 };
	}
	return outermost && !scope && activations[count - 1].method == outermost ? count : 0;
}

bool is_below_frame(const struct jvm *jvm, uint64_t address)
{
	uint8_t code[MAX_RESTORING_BYTES];
	size_t length = target_read_some(jvm->memory, address, code, sizeof(code));
	struct instruction next;

	for (size_t at = 0; instruction_decode(code + at, length - at, address + at, &next) &&
			    next.flow == FLOW_ON;
	     at += next.length)
		if (next.sp_effect == SP_MOVED)
			return next.sp_offset > 0;
	return false;
}

/* A class file has a character above 0xffff as two surrogates, of three bytes each. */
static void join_surrogates(char *text)
{
	uint8_t *out = (uint8_t *)text;

	for (const uint8_t *in = out; *in;) {
		if (in[0] != 0xed || in[1] >> 4 != 0xa || !in[2] || in[3] != 0xed ||
		    in[4] >> 4 != 0xb || !in[5]) {
			*out++ = *in++;
			continue;
		}

		uint32_t character = 0x10000 + ((in[1] & 0xf) << 16 | (in[2] & 0x3f) << 10 |
						(in[4] & 0xf) << 6 | (in[5] & 0x3f));

		in += 6;
		*out++ = 0xf0 | character >> 18;
		for (int shift = 12; shift >= 0; shift -= 6)
			*out++ = 0x80 | (character >> shift & 0x3f);
	}
	*out = '\0';
}

static bool read_symbol(const struct jvm *jvm, uint64_t symbol, char text[MAX_SYMBOL_BYTES])
{
	size_t length = MIN(jvm_value(jvm, symbol, jvm->walk.symbol_length), MAX_SYMBOL_BYTES - 1);

	text[length] = '\0';
	if (!length ||
	    !target_read(jvm->memory, symbol + jvm->walk.symbol_body.offset, text, length))
		return false;
	join_surrogates(text);
	return true;
}

static bool read_constant(const struct jvm *jvm, uint64_t pool, uint64_t index,
			  char text[MAX_SYMBOL_BYTES])
{
	uint64_t slot = pool + jvm->walk.pool_bytes + index * pointer.size;

	/* An index from a redefined class may lie beyond the pool of a method that still runs. */
	return index && index < jvm_value(jvm, pool, jvm->pool_length) &&
	       read_symbol(jvm, jvm_value(jvm, slot, pointer), text);
}

/* The name of a hidden class, such as a lambda's, ends in an address that differs from run to run.
 */
static void tidy_class_name(char *class)
{
	char *suffix = strrchr(class, '+');

	if (suffix && starts_with(suffix, "+0x") && !suffix[strspn(suffix, "+x0123456789abcdef")])
		*suffix = '\0';
	for (char *slash = class; (slash = strchr(slash, '/'));)
		*slash = '.';
}

static uint32_t line_of(const struct jvm *jvm, uint64_t const_method, uint32_t bytecode)
{
	uint64_t code_size = jvm_value(jvm, const_method, jvm->code_size);

	if (bytecode >= code_size || !(jvm_value(jvm, const_method, jvm->flags) & HAS_LINE_TABLE))
		return 0;

	/* An entry takes at most seven bytes, and there is seldom more than one for a bytecode. */
	size_t room = MIN(8 * code_size + 16, MAX_LINE_TABLE_BYTES);
	SCOPED uint8_t *bytes = xmalloc(room);
	uint64_t at = const_method + jvm->walk.const_method_bytes + code_size;
	struct cursor table = { bytes, target_read_some(jvm->memory, at, bytes, room), false };

	return packed_line(&table, jvm->excluded_bytes, bytecode);
}

uint64_t method_frame(const struct jvm *jvm, struct activation activation,
		      struct runtime_frames *frames)
{
	uint64_t const_method = jvm_value(jvm, activation.method, jvm->walk.const_method);
	uint64_t pool = jvm_value(jvm, const_method, jvm->walk.constants);
	uint64_t holder = jvm_value(jvm, pool, jvm->walk.pool_holder);
	uint64_t source_index =
		jvm_value(jvm, jvm->source_is_in_pool ? pool : holder, jvm->source_index);
	char class[MAX_SYMBOL_BYTES], name[MAX_SYMBOL_BYTES], file[MAX_SYMBOL_BYTES];

	if (!read_symbol(jvm, jvm_value(jvm, holder, jvm->walk.class_name), class) ||
	    !read_constant(jvm, pool, jvm_value(jvm, const_method, jvm->walk.name_index), name))
		return 0;
	tidy_class_name(class);

	SCOPED char *function = xasprintf("%s.%s", class, name);

	return runtime_frames_intern(
		frames, RUNTIME_hotspot,
		(struct source){
			function,
			read_constant(jvm, pool, source_index, file) ? file : NULL,
			line_of(jvm, const_method, activation.bytecode),
		});
}
