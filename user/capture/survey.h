/* What a target offers and what this machine allows, found without attaching to the target. */
#pragma once

#include <json-c/json.h>

#include "vm/adapter.h"

/* The document that `vmscope info --format json` prints (docs/info.md). `request` gives --source,
 * --exact and --probe. The caller releases it. */
json_object *survey_target(const struct target *target, const struct request *request);
