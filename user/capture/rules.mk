# The BPF programs for the pauses of --fast are an object of their own.

$(BUILD)/pause.skel.h: $(BUILD)/bpf/pause/pause.bpf.o
	$(call say,GEN )
	$(BPFTOOL) gen object $(BUILD)/pause.bpf.o $^
	$(BPFTOOL) gen skeleton $(BUILD)/pause.bpf.o name pause_skeleton >$@

$(BUILD)/user/capture/pause_programs.o $(BUILD)/checked/user/capture/pause_programs.o: $(BUILD)/pause.skel.h
