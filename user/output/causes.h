/* The causes of losses and cuts, in a reader's words. */
#pragma once

/* Why events are lost or cut, such as "the thread ran no guest code". NULL for a cause that another
 * release of vmscope saved. */
const char *say_cause(const char *name);
