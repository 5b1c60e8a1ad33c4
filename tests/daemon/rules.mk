# The programs for the daemon's tests, and its benchmark.

.PHONY: bench-daemon

test-programs: $(TESTS)/targets/tenant $(TESTS)/targets/doomed $(TESTS)/daemon/crowd

bench-daemon: all $(TESTS)/targets/tenant $(TESTS)/daemon/crowd
	PYTHONPATH=tests/e2e /usr/bin/python3 -B tests/daemon/bench.py $(BENCH)

$(TESTS)/daemon/crowd: tests/daemon/crowd.c tests/targets/target.h
	$(call say,CC  )
	mkdir -p $(@D)
	gcc $(TARGET_FLAGS) -I. $< -o $@
