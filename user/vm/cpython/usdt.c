/* The USDT probes of CPython. */
#include "vm/usdt/known.h"

static const struct usdt_vm probes = {
	.name = "python",
	.provider = "python",
	/* function__entry is reached only on the path that the line probe switches on. */
	.probes = { "enter=python:function__entry,file=arg0,name=arg1,line=arg2",
		    "leave=python:function__return,enable=python:line" },
	.version_symbol = "Py_Version",
	.danger = "CPython's USDT probes kill the target with SystemError if it runs code "
		  "whose name or file name is not valid UTF-8",
	.caveat = "each resumption of a generator counts as a call, at the line where it "
		  "goes on",
};

USDT_VM(probes);
