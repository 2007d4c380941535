# The toy VM of tests/workloads/toy.
VMS += $(B)/vms/toy

$(B)/vms/toy: $(wildcard tests/workloads/toy/*) include/vmscope.h
	@mkdir -p $(@D)
	$(CC) -O2 $(WARNINGS) -Iinclude -pthread -o $@ $(filter %.c,$^)
