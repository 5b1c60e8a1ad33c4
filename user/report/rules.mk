PPROF_CODE := $(BUILD)/user/report/pprof.pb-c
GENERATED_OBJECTS += $(PPROF_CODE).o

$(PPROF_CODE).c $(PPROF_CODE).h &: user/report/pprof.proto
	$(call say,GEN )
	mkdir -p $(BUILD)
	protoc-c --c_out=$(BUILD) $<

$(PPROF_CODE).o: %.o: %.c
	$(call say,CC  )
	$(CC) $(OWN_CPPFLAGS) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(BUILD)/user/report/pprof.o $(BUILD)/checked/user/report/pprof.o: $(PPROF_CODE).h
