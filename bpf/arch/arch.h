/* The CPU that the programs are built for. Only files in a folder named arch/ name a register. */
#pragma once

#include <linux/types.h>

#include "bpf/arch/x86.h"
