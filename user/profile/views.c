#include "user/profile/views.h"

#define VIEW_TYPE(constant, ...) [constant] = { __VA_ARGS__ },
const struct view_type view_types[VIEW_COUNT] = { VIEWS(VIEW_TYPE, ) };
