/* The USDT probes of Tcl, built with --enable-dtrace. */
#include "vm/usdt/known.h"

static const struct usdt_vm probes = {
	.name = "tcl",
	.provider = "tcl",
	/* Coroutines leave frames out of order, so each return names its function. */
	.probes = { "op=tcl:inst__start,opcode=arg0:const",
		    "enter=tcl:proc__entry,argc=arg1,leave=tcl:proc__return,name=arg0",
		    "enter=tcl:cmd__entry,argc=arg1,builtin",
		    "leave=tcl:cmd__return,name=arg0,builtin" },
	.version_marker = "8.6.",
	.version_prefix = "8.6.",
	.series = "8.6",
	.doubled = "proc__entry",
	/* From the arguments back to the command's word, to its cached resolution, to the
	 * Command, to its objProc. An imported command has the real one in its data. */
	.guest = { "TclObjInterpProc",
		   2,
		   { { { -8, 32, 0, 32 }, 4 }, { { -8, 32, 0, 40, 0, 32 }, 6 } } },
};

USDT_VM(probes);
