PPROF_CODE := $(BUILD)/user/report/pprof.pb-c
HTML_CODE := $(BUILD)/user/report/html_template
GENERATED_OBJECTS += $(PPROF_CODE).o $(HTML_CODE).o

# The scripts become one, in this order.
HTML_FILES := $(addprefix user/report/html/,report.html report.css \
	dom.js units.js model.js summary.js timeline.js boxes.js flame.js columns.js table.js details.js main.js)

$(PPROF_CODE).c $(PPROF_CODE).h &: user/report/pprof.proto
	$(call say,GEN )
	mkdir -p $(BUILD)
	protoc-c --c_out=$(BUILD) $<

$(HTML_CODE).c: user/report/html/assemble $(HTML_FILES)
	$(call say,GEN )
	mkdir -p $(@D)
	$^ >$@

$(PPROF_CODE).o $(HTML_CODE).o: %.o: %.c
	$(call say,CC  )
	$(CC) $(OWN_CPPFLAGS) $(CPPFLAGS) $(CFLAGS) -c $< -o $@

$(BUILD)/user/report/pprof.o $(BUILD)/checked/user/report/pprof.o: $(PPROF_CODE).h
