/* Reads one JSON object of a file as a recording. */
#pragma once

#include "model/recording.h"
#include "output/saved/scanner.h"

#define RECORD_HINT "`vmscope ops`, `calls`, `exits` and `stacks` save one with -o FILE.json"

int document_read(struct recording *rec, struct scanner *scanner, const char *path,
		  struct error *err);
