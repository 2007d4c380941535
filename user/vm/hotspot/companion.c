/* The JDK's launchers link to libjli, which then opens the VM that lies beside it. */
#include "proc/libraries.h"

COMPANION(jvm, .library = "libjli.so", .opens = "server/libjvm.so");
