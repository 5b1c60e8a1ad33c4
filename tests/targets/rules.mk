# The programs for the tests of --fast.

test-programs: $(addprefix $(TESTS)/targets/,blocked confined gated unwound watchful storm storm.so dying.so java/Storm.class)

$(TESTS)/targets/storm: tests/targets/blockers.h
$(TESTS)/targets/blocked $(TESTS)/targets/confined: tests/targets/filter.h

$(TESTS)/targets/storm.so: tests/targets/storm.cpp tests/targets/blockers.h tests/targets/target.h
	$(call say,CXX )
	mkdir -p $(@D)
	g++ $(TARGET_FLAGS) -shared -fPIC $< -o $@

$(TESTS)/targets/dying.so: tests/targets/dying.c tests/targets/steps.h
	$(call say,CC  )
	mkdir -p $(@D)
	gcc $(TARGET_FLAGS) -shared -fPIC $< -o $@
