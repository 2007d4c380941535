/* Finds the file that holds what was stripped from a binary: by build id or .gnu_debuglink, under
 * the target's root, in the user's directories and in the tracer's own /usr/lib/debug. Failing
 * that, the binary may carry some symbols compressed, as MiniDebugInfo. Nothing asks the network.
 */
#pragma once

#include "elf/binary.h"

/* One more directory to search, for the rest of the run: --debug-dir. */
int debug_add_directory(const char *path, struct error *err);

/* Opens a file under the target's root, or returns a negative errno. */
typedef int debug_opener(const void *context, const char *path);

/* Says where the target has the binary. `open` is NULL if its root is the tracer's; else `context`
 * must outlive the binary. Nothing is searched until a look-up needs it. */
void debug_locate(struct binary *bin, const char *path, debug_opener *open, const void *context);

/* That context is about to go. */
void debug_forget(struct binary *bin, const void *context);

/* NULL if there is none. It belongs to `bin`, and has the same addresses. */
struct binary *debug_file(struct binary *bin);

/* The file that dwz has moved shared DWARF to; to be closed. */
struct binary *debug_open_shared(struct binary *bin, const char *name, const struct build_id *id);
