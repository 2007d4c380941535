/* Watches the switch in a VM without which its probes stay silent. */
#pragma once

#include "vm/usdt/known.h"

/* Zeroed, it watches nothing. */
struct gate_watch {
	const struct usdt_gate *gate;
	uint64_t variable; /* link-time, or 0 */
};

/* Both bring the instance's status up to date. */
void gate_attach(struct gate_watch *watch, const struct usdt_gate *gate, struct instance *instance);
void gate_poll(const struct gate_watch *watch, struct instance *instance);
