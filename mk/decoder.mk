# The program takes Capstone from its archive, and only the part for this CPU. The shared library
# relocates the tables of a dozen others at every start, which costs 3 ms and 4 MB; and its soname
# differs between Debian 12 and 13, so that one package could not serve both.
DECODER := $(if $(filter capstone,$(LIBRARIES)),$(wildcard $(shell $(CC) -print-file-name=libcapstone.a)))
ifdef DECODER
OTHER_CPUS = $(shell nm -u $(DECODER) 2>/dev/null | grep -oE '\w+_(global_init|option)$$' | \
	grep -v '^\(X86\|cs\)_' | sort -u)
$(B)/vmscope: private LDLIBS := $(foreach name,$(OTHER_CPUS),-Xlinker --defsym=$(name)=abort) $(DECODER) $(LDLIBS)
endif
