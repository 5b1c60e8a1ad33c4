SAVED_CODE := $(BUILD)/user/saved/saved.pb-c
LIBRARIES += -lprotobuf-c
GENERATED_OBJECTS += $(SAVED_CODE).o

$(SAVED_CODE).c $(SAVED_CODE).h &: user/saved/saved.proto
	$(call say,GEN )
	mkdir -p $(BUILD)
	protoc-c --c_out=$(BUILD) $<

$(SAVED_CODE).o: $(SAVED_CODE).c
	$(call say,CC  )
	$(CC) $(OWN_CPPFLAGS) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(foreach tree,$(BUILD) $(BUILD)/checked,$(patsubst %.c,$(tree)/%.o,$(wildcard user/saved/*.c))): \
	$(SAVED_CODE).h
