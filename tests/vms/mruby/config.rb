# The least that runs the tests' workloads. Without preallocated symbols, each file compiles once.
MRuby::Lockfile.disable
MRuby::Build.new do |conf|
  conf.toolchain :gcc
  conf.cc.flags = %w[-std=gnu99 -O1]
  conf.defines << "MRB_USE_ALL_SYMBOLS" # short names get a number too, which hooks.c needs
  conf.cc.include_paths << __dir__ << File.expand_path("../../../include", __dir__)
  conf.disable_presym
  %w[bin-mrbc bin-mruby fiber io print].each { |name| conf.gem core: "mruby-#{name}" }
end
