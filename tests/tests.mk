$(BUILD)/tests/bench/floor: $(BUILD)/tests/bench/floor.o $(LIBRARY_SOURCES:%.c=$(BUILD)/%.o)
	$(call say,LINK)
	$(CC) $(OWN_CFLAGS) $(CFLAGS) $(LDFLAGS) $^ $(LIBRARIES) -o $@
