/* Properties of base/text.h over random bytes, against UTF-8 as RFC 3629 defines it. */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "tests/unit/unit.h"

#define ROUNDS 5000
#define MAX_BYTES 64

/* Whole and broken characters, never a backslash: so every one in the output starts an escape. */
static size_t random_bytes(uint64_t *seed, char *bytes)
{
	static const char *const pieces[] = {
		"a",
		"é",
		"世",
		"🙂",
		"\xcc\x81",
		"\n",
		"\t",
		"\x1b",
		"\x7f",
		"\xc2\x9b",
		"\xe2\x81\xa9",
		"\xc0\x80",
		"\xed\xa0\x80",
		"\xf4\x90\x80\x80",
		"\xe4\xb8",
		"\xf8\x88\x80\x80\x80",
	};
	size_t size = 0;

	for (uint64_t count = next_random(seed) % 12; count; count--) {
		uint64_t random = next_random(seed);

		if (random % 4)
			size = stpcpy(bytes + size, pieces[(random >> 8) % ARRAY_SIZE(pieces)]) -
			       bytes;
		else if ((char)(random >> 8) != '\\')
			bytes[size++] = (char)(random >> 8);
	}
	return size;
}

/* The character that `*text` points at, which moves past it; -1 if it is malformed. */
static long next_point(const char **text)
{
	static const long least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	long point = (unsigned char)*(*text)++;
	int length = __builtin_clz(~((unsigned)point << 24));

	if (length == 1 || length > 4)
		return -1;
	point &= 0x7f >> length;
	for (int i = 1; i < length; i++) {
		if ((**text & 0xc0) != 0x80)
			return -1;
		point = point << 6 | (*(*text)++ & 0x3f);
	}
	return point < least[length] || point > 0x10ffff || point >> 11 == 0xd800 >> 11 ? -1
											: point;
}

static size_t unescape(const char *text, char *bytes)
{
	size_t size = 0;

	for (; *text; text += *text == '\\' ? 4 : 1)
		if (*text == '\\')
			bytes[size++] = (char)strtol((char[]){ text[2], text[3], 0 }, NULL, 16);
		else
			bytes[size++] = *text;
	return size;
}

START_TEST(any_bytes_become_utf8_and_none_is_lost)
{
	for (uint64_t seed = 1, round = 0; round < ROUNDS; round++) {
		char bytes[MAX_BYTES], back[MAX_BYTES];
		size_t size = random_bytes(&seed, bytes);
		char *text = text_from_bytes(bytes, size);
		char *again = text_from_bytes(text, strlen(text));

		for (const char *at = text; *at;)
			ck_assert_int_gt(next_point(&at), 0);
		ck_assert_uint_eq(unescape(text, back), size);
		ck_assert(!memcmp(back, bytes, size));
		ck_assert_str_eq(again, text);
		free(text);
		free(again);
	}
}

START_TEST(printable_text_has_no_controls_and_is_cut_between_characters)
{
	for (uint64_t seed = 2, round = 0; round < ROUNDS; round++) {
		size_t columns = next_random(&seed) % 24, fit;
		char bytes[MAX_BYTES], *text;

		bytes[random_bytes(&seed, bytes)] = '\0';
		text = text_printable(bytes);
		for (const char *at = text; *at;) {
			long point = next_point(&at);

			ck_assert(point >= ' ' && (point < 0x7f || point > 0x9f) &&
				  point != 0x2069);
		}
		fit = text_fit(text, columns);
		ck_assert_int_eq(!text[fit], text_width(text) <= columns);
		ck_assert_int_ne(text[fit] & 0xc0, 0x80);
		if (text[fit]) { /* only a wide character leaves a column over */
			text[fit] = '\0';
			ck_assert_uint_le(columns - text_width(text), 1);
		}
		free(text);
	}
}

START_TEST(good_characters_are_kept_and_measured)
{
	static const char good[] = "aé世🙂e\xcc\x81";
	char *text = text_printable(good);

	ck_assert_str_eq(text, good);
	ck_assert_uint_eq(text_width(text), 1 + 1 + 2 + 2 + 1);
	free(text);
}

UNIT_MAIN(any_bytes_become_utf8_and_none_is_lost,
	  printable_text_has_no_controls_and_is_cut_between_characters,
	  good_characters_are_kept_and_measured)
