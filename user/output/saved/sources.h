/* Finds the source files of a recording on this machine. */
#pragma once

#include "model/recording.h"

typedef VEC(const char *) folder_list;

/* Gives the recording's sources their texts: from the folders, by the longest tail of a file's path
 * that is in one; else from where it was recorded. A recording can name any file, so with
 * `only_unchanged` that place counts only if the file there is the one that was recorded. */
void sources_find(struct recording *rec, const folder_list *folders, bool only_unchanged);
