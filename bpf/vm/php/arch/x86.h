/* Where a PHP that was built with GCC's global registers keeps its place on x86-64. */
#pragma once

#define PHP_FRAME(regs) ((regs)->r14)  /* execute_data */
#define PHP_OPLINE(regs) ((regs)->r15) /* opline */
