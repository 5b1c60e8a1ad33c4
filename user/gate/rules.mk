# The code that runs in a target: built with none of the user's flags, and embedded as bytes.

OBJCOPY ?= objcopy
INSIDE := $(BUILD)/user/gate/inside
INSIDE_FLAGS := -std=gnu11 -O2 -I. -iquote user/arch/$(ARCH) \
	-ffreestanding -fPIE -fvisibility=hidden -mgeneral-regs-only \
	-fno-omit-frame-pointer -fno-stack-protector -fcf-protection=none -fno-jump-tables \
	-fasynchronous-unwind-tables $(WARNINGS)

GENERATED_OBJECTS += $(BUILD)/user/gate/inside_code.o

$(INSIDE).bin: $(wildcard user/gate/inside/* bpf/abi/*.h) user/base/hash.h user/gate/rules.mk \
		user/arch/gate_abi.h user/arch/$(ARCH)/machine_gate.h
	$(call say,GEN )
	mkdir -p $(@D)
	$(CC) $(INSIDE_FLAGS) -nostdlib -static -Wl,--build-id=none,-e,0,-T,$(filter %.ld,$^) \
		$(filter %.c %.S,$^) -o $(INSIDE).elf
	$(OBJCOPY) -O binary -j .text -j .eh_frame $(INSIDE).elf $@

$(BUILD)/user/gate/inside_code.o: user/gate/inside_code.S $(INSIDE).bin
	$(call say,AS  )
	$(CC) $(CFLAGS) -DINSIDE_CODE='"$(INSIDE).bin"' -c $< -o $@
