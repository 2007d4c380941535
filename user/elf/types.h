/* The layouts of C types, from the DWARF in a binary or in its debug file. */
#pragma once

#include "elf/binary.h"

/* A name as in a layout table: "TYPE.member.member[2]", "sizeof(TYPE)", "sizeof(TYPE.member)",
 * "TYPE.member:bit" or "TYPE.member:bits". TYPE is a tag or a typedef. */
struct type_question {
	const char *name;
	uint64_t answer;
	bool answered;
};

/* Answers those that it can in one pass, and returns how many. */
size_t types_answer(struct binary *bin, struct type_question *questions, size_t count);
