# The guard's BPF programs are an object of their own.

$(BUILD)/guard.skel.h: $(BUILD)/bpf/guard/guard.bpf.o
	$(call say,GEN )
	$(BPFTOOL) gen object $(BUILD)/guard.bpf.o $^
	$(BPFTOOL) gen skeleton $(BUILD)/guard.bpf.o name guard_skeleton >$@

$(BUILD)/user/capture/guard_programs.o $(BUILD)/checked/user/capture/guard_programs.o: $(BUILD)/guard.skel.h
