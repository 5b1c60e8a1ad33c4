# allocbpf under ThreadSanitizer, for tests/e2e/test_races.py. It is not optimised, as it takes
# longer to build than to run.

TSAN := -O0 -g1 -fsanitize=thread

# These only decode and build code, on one thread, so their ordinary objects will do.
UNTHREADED := $(filter user/arch/% user/probes/% user/gate/%,$(SOURCES))
TSAN_OBJECTS := $(UNTHREADED:%.c=$(BUILD)/%.o) \
	$(patsubst %.c,$(BUILD)/tsan/%.o,$(filter-out $(UNTHREADED),$(SOURCES)))

test-programs: $(BUILD)/tsan/allocbpf

# The ordinary object comes first, and with it any header that has to be generated.
$(BUILD)/tsan/%.o: %.c Makefile | $(BUILD)/%.o
	$(call say,CC  )
	mkdir -p $(@D)
	$(CLANG) $(OWN_CPPFLAGS) $(OWN_CFLAGS) $(TSAN) -MD -MP -c $< -o $@

$(BUILD)/tsan/allocbpf: $(TSAN_OBJECTS) $(GENERATED_OBJECTS)
	$(call say,LINK)
	$(CLANG) $(TSAN) -pthread $^ $(LIBRARIES) -o $@
