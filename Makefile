# make builds build/allocbpf. It installs no packages: scripts/quickstart does.
# packaging/rules.mk has install, uninstall, dist and deb.

VERSION := 0.1.0
BUILD := build
# The folder of bpf/arch/ and of user/arch/ that is built.
ARCH := x86_64

CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wno-unused-parameter $(WERROR)

INCLUDES := -I. -iquote bpf/arch/$(ARCH) -iquote user/arch/$(ARCH) -isystem $(BUILD) -D_GNU_SOURCE
OWN_CPPFLAGS := $(INCLUDES) -DALLOCBPF_VERSION='"$(VERSION)"'
OWN_CFLAGS := -std=gnu11 -pthread -fstack-protector-strong $(WARNINGS)
LIBRARIES := -lbpf -ldw -lelf -liberty -lZydis -ljansson -lpcre2-8 -llzma -lzstd -lz -lm
BPF_FLAGS := -target bpf -mcpu=v3 -std=gnu11 -O2 -g -I. -iquote bpf/arch/$(ARCH) $(WARNINGS) \
	-idirafter /usr/include/$(ARCH)-linux-gnu

BPF_SOURCES := $(wildcard bpf/*.bpf.c)
SOURCES := $(wildcard user/*/*.c user/runtimes/*/*.c user/arch/$(ARCH)/*.c) \
	$(filter-out user/arch/% user/gate/inside/%,$(wildcard user/*/*/*.c))
LIBRARY_SOURCES := $(filter-out user/cli/%,$(SOURCES))
SKELETON := $(BUILD)/allocbpf.skel.h

ifndef V
.SILENT:
say = echo '  $(1) $@'
endif

.PHONY: all clean
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

# What a folder generates or embeds. Its rules may add to LIBRARIES and GENERATED_OBJECTS.
include $(wildcard user/*/rules.mk)

all: $(BUILD)/allocbpf

$(BUILD)/allocbpf: $(SOURCES:%.c=$(BUILD)/%.o) $(GENERATED_OBJECTS)
	$(call say,LINK)
	$(CC) $(OWN_CFLAGS) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) $(LDLIBS) -o $@

$(BUILD)/%.o: %.c Makefile | $(SKELETON)
	$(call say,CC  )
	mkdir -p $(@D)
	$(CC) $(OWN_CPPFLAGS) $(CPPFLAGS) $(OWN_CFLAGS) $(CFLAGS) -MD -MP -c $< -o $@

$(BUILD)/examples/%: examples/%.c
	$(call say,CC  )
	mkdir -p $(@D)
	$(CC) -O2 -g -D_GNU_SOURCE $(WARNINGS) $< -o $@

$(BUILD)/%.bpf.o: %.bpf.c Makefile
	$(call say,BPF )
	mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MD -MP -c $< -o $@

$(SKELETON): $(BPF_SOURCES:%.c=$(BUILD)/%.o)
	$(call say,GEN )
	$(BPFTOOL) gen object $(BUILD)/allocbpf.bpf.o $^
	$(BPFTOOL) gen skeleton $(BUILD)/allocbpf.bpf.o name programs >$@

clean:
	rm -rf $(BUILD)

include packaging/rules.mk
-include tests/tests.mk $(wildcard tests/*/rules.mk)
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
