/* V8's frames and code on x86-64. */
#pragma once

#define FRAME_RETURN 8	       /* from the frame pointer */
#define FRAME_OUTER_EXIT (-64) /* in an entry frame: where JavaScript last called C++ */
#define CODE_ALIGNMENT 64
