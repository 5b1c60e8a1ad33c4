# The programs for the tests of moved code and of forked children.

test-programs: $(addprefix $(TESTS)/targets/,moving movable.so forking)

$(TESTS)/targets/movable.so: tests/targets/movable.c tests/targets/target.h
	$(call say,CC  )
	mkdir -p $(@D)
	gcc $(TARGET_FLAGS) -fno-builtin -shared -fPIC $< -o $@
