# `make lint` checks the whole tree; `make lint FILES='a.c b.py'` checks those files.
FILES ?= $(shell git ls-files)
LINT_C := $(filter %.c %.h %.cc,$(FILES))
LINT_ARM64 := $(foreach file,$(filter %.c,$(FILES)),$(if $(findstring arm64,$(file)),$(file)))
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
	printf '%s\n' $(filter-out bpf/% $(TIDY_APART) $(LINT_ARM64),$(filter %.c,$(FILES))) | \
		$(TIDY) $(USER_FLAGS) -Iinclude
	printf '%s\n' $(LINT_ARM64) | $(TIDY) $(USER_FLAGS) -D__TARGET_ARCH_arm64

format:
	clang-format -i $(LINT_C)
