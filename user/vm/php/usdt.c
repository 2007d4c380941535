/* The USDT probes of PHP. */
#include "vm/usdt/known.h"

static const struct usdt_vm probes = {
	.name = "php",
	.provider = "php",
	.probes = { "enter=php:function__entry,name=arg0,file=arg1,line=arg2,class=arg3",
		    "leave=php:function__return,name=arg0,file=arg1,class=arg3" },
	.version_marker = "X-Powered-By: PHP/",
	.separator = "::",
	.caveat = "PHP has no probe for builtins, and each resumption of a generator "
		  "counts as a call",
	.gate = { .variable = "zend_dtrace_enabled",
		  .bits = 1,
		  .setting = "USE_ZEND_DTRACE",
		  .cause = "they stay silent unless PHP starts with USE_ZEND_DTRACE=1 "
			   "(`--source uprobe` needs no restart)" },
};

USDT_VM(probes);
