# Ruby against musl, for `make test-matrix`.
matrix-builds: $(B)/matrix/ruby-musl/bin/ruby

$(B)/matrix/ruby-musl/bin/ruby:
	tests/vms/ruby/build-musl $(B)/matrix/ruby-musl
