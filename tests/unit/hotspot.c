/* HotSpot's encodings. */
#include "unit.h"

#include "user/runtimes/hotspot/methods.h"

static void hotspots_packed_forms(void **state)
{
	/* Line 300 from bytecode 0, 302 from 4, and 299 from 9; in the old form, and the new. */
	const uint8_t tables[2][9] = { { 0xff, 0, 216, 6, 4 << 3 | 2, 0xff, 10, 5, 0 },
				       { 0xff, 1, 217, 7, 4 << 3 | 2, 0xff, 11, 6, 0 } };
	const uint32_t lines[] = { 300, 300, 300, 300, 302, 302, 302, 302, 302, 299, 299 };

	for (uint8_t form = 0; form < 2; form++) {
		for (uint32_t bytecode = 0; bytecode < ARRAY_SIZE(lines); bytecode++)
			assert_int_equal(packed_line(&(struct cursor){ tables[form], 9, false },
						     form, bytecode),
					 lines[bytecode]);
		assert_int_equal(packed_line(&(struct cursor){ tables[form], 7, false }, form, 10),
				 0);
	}
}

RUN_TESTS(TEST(hotspots_packed_forms))
