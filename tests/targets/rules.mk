# The programs for the tests of --fast.

test-programs: $(addprefix $(TESTS)/targets/,confined gated storm dying.so)

$(TESTS)/targets/dying.so: tests/targets/dying.c
	$(call say,CC  )
	mkdir -p $(@D)
	gcc $(TARGET_FLAGS) -shared -fPIC $< -o $@
