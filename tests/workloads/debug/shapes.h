#pragma once

typedef struct frame {
	char tag;
	struct {
		long size;
		short name[3];
	} code;
	union {
		const struct frame *caller;
		struct {
			int depth, line;
		};
	};
	unsigned low : 3, kind : 2;
} frame_t;
