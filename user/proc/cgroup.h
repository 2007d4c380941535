/* The processes of a cgroup, of version 1 or 2, and of those below it. */
#pragma once

#include "proc/process.h"

/* The folder for a path as users give it: a folder, or a name as /proc/PID/cgroup and systemctl
 * show it. To be freed; NULL on failure. With `may_come`, it need not exist yet. */
char *cgroup_find(const char *path, bool may_come, struct error *err);

/* For two such folders: whether the second is the first, or lies below it. */
bool cgroup_holds(const char *outer, const char *inner);

/* Appends them, in no order and maybe twice; none if the cgroup has gone. One that is outside this
 * process's PID namespace is a 0. */
void cgroup_processes(const char *folder, pid_list *pids);
