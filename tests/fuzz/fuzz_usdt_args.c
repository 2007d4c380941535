/* The argument list of a USDT note. Symbols are looked up in the fuzzer itself. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "arch/usdt_args.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct binary *self;
	char *text = strndup((const char *)data, size);
	struct usdt_operand operand;
	struct error err;

	self = self ?: binary_open(open("/proc/self/exe", O_RDONLY), "self", &err);
	for (unsigned number = 0; text && number < 3; number++)
		if (!usdt_argument_parse(text, number, self, &operand, &err) &&
		    (operand.base >= USDT_REGISTERS || operand.index >= USDT_REGISTERS ||
		     !operand.size || operand.size > sizeof(uint64_t)))
			abort();
	free(text);
	return 0;
}
