#include "user/binary/frame_layout.h"

/* A larger frame is a misreading, and adding to it could overflow. */
#define MAX_FRAME_BYTES (1 << 30)

static int32_t less(int32_t distance, int32_t offset)
{
	int64_t rest = (int64_t)distance - offset;

	return distance && rest > 0 && rest < MAX_FRAME_BYTES ? (int32_t)rest : 0;
}

struct frame_layout frame_layout_after(struct frame_layout layout, const struct instruction *step)
{
	if (step->sp_effect == SP_MOVED)
		layout.from_sp = less(layout.from_sp, step->sp_offset);
	else if (step->sp_effect == SP_FROM_FP)
		layout.from_sp = less(layout.from_fp, step->sp_offset);
	else if (step->sp_effect == SP_UNKNOWN)
		layout.from_sp = 0;

	int32_t slot = -less(layout.from_sp, step->fp_slot);

	if (step->saves_fp && !layout.saved_fp)
		layout.saved_fp = slot;
	if (step->saves_fp || step->writes & REGISTER_BIT(REGISTER_BP))
		layout.has_lost_fp |= !layout.saved_fp;
	if (step->restores_fp && layout.saved_fp == slot)
		layout.saved_fp = 0;
	if (step->writes & REGISTER_BIT(REGISTER_BP))
		layout.from_fp = step->copy_from == REGISTER_SP ? layout.from_sp : 0;
	return layout;
}

union rule frame_layout_rule(struct frame_layout layout)
{
	union rule rule = {
		.cfa_offset = layout.from_fp ?: layout.from_sp,
		.fp_offset = (int16_t)layout.saved_fp,
		.kind = layout.from_fp ? RULE_FROM_FP : RULE_FROM_SP,
	};

	return rule.cfa_offset && rule.fp_offset == layout.saved_fp ? rule
								    : (union rule){ .word = 0 };
}
