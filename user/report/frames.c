#include "user/report/frames.h"

#include "user/base/text.h"
#include "user/report/shorten.h"

#include <inttypes.h>

bool frames_next(const struct names *names, struct frame_cursor *cursor, struct shown_frame *frame)
{
	if (!cursor->trace || cursor->frame == cursor->trace->depth)
		return false;

	uint64_t word = cursor->trace->frames[cursor->frame];
	const struct place *place = names_find(names, word);

	*frame = (struct shown_frame){ word, &place->sources[cursor->source++],
				       names_module(names, word), KIND_INLINE };
	if (cursor->source == place->source_count) {
		frame->kind = frame_tag(word) == FRAME_JAVA ? KIND_JAVA : KIND_NATIVE;
		cursor->frame++;
		cursor->source = 0;
	}
	return true;
}

char *frame_label(const struct shown_frame *frame, bool full)
{
	const char *function = frame->source->function;

	if (function && (full || frame->kind == KIND_JAVA || frame_tag(frame->word) == FRAME_GROUP))
		return xstrdup(function);
	if (function)
		return shorten_function(function);
	if (frame->kind == KIND_JAVA)
		return xstrdup("(code that had gone)");
	if (frame->module)
		return xasprintf("%s+0x%" PRIx64, path_name(frame->module->path),
				 frame_offset(frame->word));
	return xasprintf("0x%" PRIx64, frame_offset(frame->word));
}
