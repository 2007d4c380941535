/* A subcommand of vmscope. Each file in this folder that defines one registers it here. */
#pragma once

#include <argp.h>
#include <stdint.h>

enum exit_status {
	EXIT_OK = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
};

struct subcommand {
	int rank; /* its place in --help */
	const char *name, *summary;
	/* argv[0] is "vmscope NAME", ready for argp_parse(), whose usage errors exit with 2. */
	int (*run)(int argc, char **argv);
};

#define SUBCOMMAND(id, ...)                                               \
	static const struct subcommand id##_subcommand = { __VA_ARGS__ }; \
	static const struct subcommand *const id##_entry                  \
		__attribute__((used, section("subcommands"))) = &id##_subcommand

/* An option's value; anything else, or one out of range, is a usage error that names `option`. */
double parse_real(struct argp_state *state, const char *option, const char *text, double least,
		  double most);
long parse_integer(struct argp_state *state, const char *option, const char *text, long least,
		   long most);

/* Bytes, from a number with K, M or G. */
uint64_t parse_size(struct argp_state *state, const char *option, const char *text, uint64_t least);

/* Seconds, from a number alone or with s, m or h. */
double parse_span(struct argp_state *state, const char *option, const char *text, double least,
		  double most);
