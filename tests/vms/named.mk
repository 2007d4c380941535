# The toy VM, with function names that the test chooses.
VMS += $(B)/vms/named

$(B)/vms/named: tests/workloads/named.c tests/workloads/toy/vm.c tests/workloads/toy/toy.h include/vmscope.h
	@mkdir -p $(@D)
	$(CC) -O2 $(WARNINGS) -Iinclude -pthread -o $@ $(filter %.c,$^)
