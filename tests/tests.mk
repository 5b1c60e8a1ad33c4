# What the tests and the benchmark need built. scripts/test runs them.

TESTS := $(BUILD)/tests
TARGETS := $(addprefix $(TESTS)/targets/,heap heap-fp stacks pages resident life operators custom answers mixed floods \
	java/native.so java/Scenes.class)
TARGET_FLAGS := -O2 -g -pthread -D_GNU_SOURCE $(WARNINGS) -Wno-unused-result

# Unit tests and fuzzers share one build of the sources, with sanitizers and coverage.
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
CHECKED_LIBRARY := $(BUILD)/checked/library.a
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))

.PHONY: test-programs soak bench print-flags print-bpf-flags

test-programs: all $(BUILD)/examples/leaky $(TARGETS) $(UNIT_TESTS) $(FUZZERS) $(TESTS)/bench/floor $(TESTS)/bench/load

# The scripts run make themselves, and must not take it for a part of this one.
soak:
	env -u MAKEFLAGS -u MAKELEVEL SOAK=1 .ci/run

bench: all $(TESTS)/bench/floor $(TESTS)/bench/load $(TARGETS)
	/usr/bin/python3 -B tests/bench/bench.py $(BENCH)

print-bpf-flags:
	echo $(BPF_FLAGS)

print-flags:
	echo $(INCLUDES) -isystem /usr/include/apr-1.0 -DALLOCBPF_VERSION=__DATE__

$(TESTS)/targets/%: tests/targets/%.c tests/targets/target.h
	$(call say,CC  )
	mkdir -p $(@D)
	gcc $(TARGET_FLAGS) $< -o $@

$(TESTS)/targets/%-fp: tests/targets/%.c tests/targets/target.h
	$(call say,CC  )
	mkdir -p $(@D)
	gcc $(TARGET_FLAGS) -fno-omit-frame-pointer $< -o $@

$(TESTS)/targets/%: tests/targets/%.cpp tests/targets/target.h
	$(call say,CXX )
	mkdir -p $(@D)
	g++ $(TARGET_FLAGS) $< -o $@

$(TESTS)/targets/java/native.so: tests/targets/java/native.cpp tests/targets/target.h
	$(call say,CXX )
	mkdir -p $(@D)
	g++ $(TARGET_FLAGS) -shared -fPIC $< -o $@

$(TESTS)/targets/java/%.class: tests/targets/java/%.java
	$(call say,JAVA)
	/usr/lib/jvm/java-17-openjdk-amd64/bin/javac --release 8 -d $(@D) $<

$(TESTS)/bench/load: tests/bench/load.c tests/targets/target.h
	$(call say,CC  )
	mkdir -p $(@D)
	gcc $(TARGET_FLAGS) -I. $< -o $@

$(TESTS)/bench/floor: $(TESTS)/bench/floor.o $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o) $(GENERATED_OBJECTS)
	$(call say,LINK)
	$(CC) $(OWN_CFLAGS) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@

$(BUILD)/checked/%.o: %.c Makefile | $(SKELETON)
	$(call say,CC  )
	mkdir -p $(@D)
	$(CLANG) $(OWN_CPPFLAGS) $(OWN_CFLAGS) $(SANITIZE) -fsanitize=fuzzer-no-link -MD -MP -c $< -o $@

$(CHECKED_LIBRARY): $(LIBRARY_SOURCES:%.c=$(BUILD)/checked/%.o) $(GENERATED_OBJECTS)
	$(RM) $@
	$(AR) qcs $@ $^

$(TESTS)/unit/%: $(BUILD)/checked/tests/unit/%.o $(CHECKED_LIBRARY)
	$(call say,LINK)
	mkdir -p $(@D)
	$(CLANG) $(SANITIZE) -fuse-ld=lld -pthread $^ $(LIBRARIES) -lcmocka -o $@

# The corpus only computes, which the sanitizers make many times slower. unit/trend.c runs the same
# code under them.
$(TESTS)/unit/corpus: $(TESTS)/unit/corpus.o $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o) $(GENERATED_OBJECTS)
	$(call say,LINK)
	$(CC) $(OWN_CFLAGS) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -lcmocka -o $@

$(TESTS)/fuzz/%: $(BUILD)/checked/tests/fuzz/%.o $(CHECKED_LIBRARY)
	$(call say,LINK)
	mkdir -p $(@D)
	$(CLANG) $(SANITIZE) -fsanitize=fuzzer -fuse-ld=lld -pthread $^ $(LIBRARIES) -o $@

# The programs for the tests of unusual mappings, and of heaps that have no probes.

UNPROBED := $(addprefix $(TESTS)/targets/unprobed/,plain stripped static-stripped jemalloc hidden)
STATIC_JEMALLOC := -Wl,-u,malloc -l:libjemalloc_pic.a -lm

test-programs: $(TESTS)/targets/mappings $(UNPROBED) $(TESTS)/targets/unprobed/rust

$(TESTS)/targets/mappings: TARGET_FLAGS += -no-pie
$(TESTS)/targets/unprobed/stripped: LINKING := -s
$(TESTS)/targets/unprobed/static-stripped: LINKING := -static -s
$(TESTS)/targets/unprobed/jemalloc: LINKING := $(STATIC_JEMALLOC)
$(TESTS)/targets/unprobed/hidden: LINKING := $(STATIC_JEMALLOC) -Wl,--exclude-libs,ALL -s

$(UNPROBED): tests/targets/unprobed.c tests/targets/target.h
	$(call say,CC  )
	mkdir -p $(@D)
	gcc $(TARGET_FLAGS) $< $(LINKING) -o $@

$(TESTS)/targets/unprobed/rust: tests/targets/unprobed.rs
	$(call say,RUST)
	mkdir -p $(@D)
	/usr/bin/rustc -O -C strip=symbols $< -o $@
