/* Where a PHP that was built with GCC's global registers keeps its place on arm64. */
#pragma once

#define PHP_FRAME(regs) ((regs)->x[27])	 /* execute_data */
#define PHP_OPLINE(regs) ((regs)->x[28]) /* opline */
