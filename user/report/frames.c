#include "user/report/frames.h"

#include "user/base/text.h"
#include "user/report/shorten.h"

#include <inttypes.h>

struct shown_frame frame_at(const struct names *names, uint64_t word, uint32_t source)
{
	const struct place *place = names_find(names, word);

	if (frame_tag(word) == FRAME_RUNTIME)
		return (struct shown_frame){ word, place->sources, NULL, KIND_RUNTIME,
					     &runtime_kinds[runtime_frame_of(word)->runtime] };
	return (struct shown_frame){ word, &place->sources[source], names_module(names, word),
				     source + 1 < place->source_count ? KIND_INLINE : KIND_NATIVE,
				     NULL };
}

bool frames_next(const struct names *names, struct frame_cursor *cursor, struct shown_frame *frame)
{
	if (!cursor->source && !trace_next(cursor->trace, &cursor->at))
		return false;
	*frame = frame_at(names, cursor->at.frame, cursor->source++);
	if (frame->kind != KIND_INLINE)
		cursor->source = 0;
	return true;
}

struct shown_frame frames_current(const struct names *names, const struct frame_cursor *cursor)
{
	uint64_t word = cursor->at.frame;

	return frame_at(names, word, (cursor->source ?: names_find(names, word)->source_count) - 1);
}

const char *root_label(const struct trace *trace)
{
	if (!trace)
		return OTHER_LABEL;
	if (trace_cut_reason(trace))
		return CUT_LABEL;
	return trace->depth ? NULL : NO_CALLER_LABEL;
}

char *frame_label(const struct shown_frame *frame, bool full)
{
	const char *function = frame->source->function;

	if (function && (full || frame->runtime || frame_tag(frame->word) == FRAME_GROUP))
		return xstrdup(function);
	if (function)
		return shorten_function(function);
	if (frame->runtime)
		return xstrdup("(code that had gone)");
	if (frame->module)
		return xasprintf("%s+0x%" PRIx64, path_name(frame->module->path),
				 frame_offset(frame->word));
	return xasprintf("0x%" PRIx64, frame_offset(frame->word));
}
