PPROF_CODE := $(BUILD)/user/report/pprof.pb-c
PAGE_CODE := $(BUILD)/user/report/page_template
GENERATED_OBJECTS += $(PPROF_CODE).o $(PAGE_CODE).o

# The scripts become one, in this order.
PAGE_FILES := $(addprefix user/report/page/,page.html page.css \
	dom.js units.js model.js summary.js timeline.js boxes.js flame.js columns.js table.js details.js main.js)

$(PPROF_CODE).c $(PPROF_CODE).h &: user/report/pprof.proto
	$(call say,GEN )
	mkdir -p $(BUILD)
	protoc-c --c_out=$(BUILD) $<

$(PAGE_CODE).c: user/report/page/assemble $(PAGE_FILES)
	$(call say,GEN )
	mkdir -p $(@D)
	$^ >$@

$(PPROF_CODE).o $(PAGE_CODE).o: %.o: %.c
	$(call say,CC  )
	$(CC) $(OWN_CPPFLAGS) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(BUILD)/user/report/pprof.o $(BUILD)/checked/user/report/pprof.o: $(PPROF_CODE).h
