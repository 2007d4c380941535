/* Puts what BPF has lost or cut into a recording, with the option that would have kept it. */
#pragma once

#include "bpf/abi.h"
#include "model/recording.h"

/* Adds what `shared` has counted since `reported`, and brings that up to date. */
void losses_collect(const volatile struct omissions *counted, struct omissions *reported,
		    const struct settings *settings, struct recording *rec);
