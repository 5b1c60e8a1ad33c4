# The programs for the tests of moved code and of forked children.

test-programs: $(addprefix $(TESTS)/targets/,moving movable.so forking)

$(TESTS)/targets/movable.so: tests/targets/movable.c tests/targets/target.h
	$(call say,CC  )
	mkdir -p $(@D)
	gcc $(TARGET_FLAGS) -fno-builtin -shared -fPIC $< -o $@

# The guests see the checkout read-only, and take many seconds to compile the tests at each boot.

.PHONY: test-bytecode

test-bytecode: $(TESTS)/collected

$(TESTS)/collected: $(wildcard tests/e2e/*.py)
	$(call say,PY  )
	mkdir -p $(@D)
	PYTHONDONTWRITEBYTECODE= /usr/bin/python3 -m pytest -p no:cacheprovider -q --collect-only tests/e2e >$@ || \
		{ cat $@; exit 1; }
