# The Rust SDK's example, built with Debian's compiler even where rustup's comes first on the PATH.
VMS += $(B)/vms/lazy
RUSTC ?= $(firstword $(wildcard /usr/bin/rustc) rustc)

$(B)/vms/lazy: examples/lazy.rs include/vmscope.rs
	@mkdir -p $(@D)
	$(RUSTC) $(RUST_TARGET) --edition 2021 -O -o $@ $<
