# `make lint` checks the whole tree; `make lint FILES='a.c b.py'` checks those files.
FILES ?= $(shell git ls-files)
LINT_C := $(filter %.c %.h %.cc,$(FILES))
LINT_SHELL = $(shell grep -lE '^#!.*\b(ba)?sh$$' $(FILES) /dev/null)
TIDY = xargs -r -P $(shell nproc) -I{} clang-tidy --quiet {} --

.PHONY: lint format
.SECONDEXPANSION:
lint: $$(GENERATED)
	scripts/check-layers
	printf '%s\n' $(LINT_C) | xargs -r clang-format --dry-run -Werror
	printf '%s\n' $(LINT_SHELL) | xargs -r shellcheck -x
	printf '%s\n' $(filter %.py,$(FILES)) | xargs -r $(PYTHON) -m flake8
	printf '%s\n' $(filter bpf/%.bpf.c,$(FILES)) | $(TIDY) $(BPF_FLAGS)
	printf '%s\n' $(filter-out bpf/% $(TIDY_APART),$(filter %.c,$(FILES))) | \
		$(TIDY) $(USER_FLAGS) -Iinclude

format:
	clang-format -i $(LINT_C)
