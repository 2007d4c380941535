/* Finds the sites of mapped probes in all of a target's files, and lays out their arguments. */
#pragma once

#include "vm/usdt/known.h"

/* The number of a probe's sites in one file. */
size_t usdt_module_sites(const struct module *module, const struct usdt_mapping *mapping);

/* The same for every mapping, in every file. */
size_t usdt_target_sites(const struct target *target, const usdt_map *map);

/* Fills in the plan's object, config and sites. `quirks` is all zeros for a map from --probe. */
int usdt_place_sites(struct plan *plan, const struct target *target, const usdt_map *map,
		     const struct usdt_vm *quirks, struct error *err);
