/* The USDT probes of Ruby. */
#include "vm/usdt/known.h"

#define RUBY_EVENT_CALL 0x08
#define RUBY_EVENT_RETURN 0x10

static const struct usdt_vm probes = {
	.name = "ruby",
	.provider = "ruby",
	/* The file and line that come with a C method are its caller's. */
	.probes = { "enter=ruby:method__entry,class=arg0,name=arg1,file=arg2,line=arg3",
		    "leave=ruby:method__return,class=arg0,name=arg1,file=arg2",
		    "enter=ruby:cmethod__entry,class=arg0,name=arg1,builtin",
		    "leave=ruby:cmethod__return,class=arg0,name=arg1,builtin" },
	.version_symbol = "ruby_version",
	.separator = "#",
	.gate = { .variable = "ruby_vm_event_flags",
		  .bits = RUBY_EVENT_CALL,
		  .return_bits = RUBY_EVENT_RETURN,
		  .return_cause = "Ruby's return probe is silent, so the counts hold but "
				  "the times and the nesting do not: add :return to the "
				  "program's trace point",
		  .partial = true,
		  .cause = "those of methods written in Ruby stay silent unless the "
			   "program runs `TracePoint.new(:call, :return) {}.enable`; until "
			   "then only C methods are seen" },
};

USDT_VM(probes);
