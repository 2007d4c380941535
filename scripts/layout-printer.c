/* What scripts/make-layout compiles around a VM's fields.in. Each row there becomes a constructor
 * that prints a line, so rows and #include lines can come in any order. Nothing is included ahead
 * of the VM's headers, which may set feature macros. */
#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define ROW __attribute__((constructor)) static void JOIN(layout_row_, __COUNTER__)(void)
#define PRINT(name, value) __builtin_printf("%s %lld\n", name, (long long)(value))

#define VALUE(name, expression)          \
	ROW                              \
	{                                \
		PRINT(name, expression); \
	}
#define OFFSET(type, member) VALUE(#type "." #member, __builtin_offsetof(type, member))
#define SIZE(type) VALUE("sizeof(" #type ")", sizeof(type))
#define WIDTH(type, member) VALUE("sizeof(" #type "." #member ")", sizeof(((type *)0)->member))
#define CONSTANT(name) VALUE(#name, name)

/* A bit-field has no offset, so it is set to all ones and looked for. */
#define BITS(type, member)                                                    \
	ROW                                                                   \
	{                                                                     \
		static union {                                                \
			type object;                                          \
			unsigned char bytes[sizeof(type)];                    \
		} it;                                                         \
		long first = -1, count = 0;                                   \
                                                                              \
		it.object.member = -1;                                        \
		for (unsigned long bit = 0; bit < 8 * sizeof(type); bit++)    \
			if (it.bytes[bit / 8] >> bit % 8 & 1 && count++ == 0) \
				first = bit;                                  \
		PRINT(#type "." #member ":bit", first);                       \
		PRINT(#type "." #member ":bits", count);                      \
	}

#ifdef FIELDS
#include FIELDS
#endif

int main(void)
{
	return 0;
}
