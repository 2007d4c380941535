/* What the kernel makes of a uprobe on an instruction. */
#pragma once

#include "elf/binary.h"

enum uprobe_effect {
	UPROBE_EMULATED,
	UPROBE_STEPPED, /* which takes a second trap, and costs 4 to 13 times as much */
	UPROBE_HARMFUL, /* the kernel may take it for another instruction, and run that instead */
};

enum uprobe_effect uprobe_effect(const struct binary *bin, uint64_t address);

/* Every site passes this before any of its set is attached, whoever picked it. */
int uprobe_check(const struct binary *bin, uint64_t address, struct error *err);

/* Functions that do nothing, and start with an instruction of each harmless kind. */
void calibration_emulated(void);
void calibration_stepped(void);
