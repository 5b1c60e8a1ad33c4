#include "user/tracer/gating.h"

struct error *gating_place(struct tracer *tracer, struct attached *attached, struct module *module)
{
	return error_new("Use --sample.", "%s cannot be gated", module->name.path);
}

void gating_remove(struct attached *attached, struct links *links)
{
}

uint64_t gating_dropped(struct attached *attached)
{
	return 0;
}

void gating_take_links(struct attached *attached, struct links *links)
{
}
