#include "output/formats/flame_notes.h"

#include <string.h>

#include "base/text.h"
#include "output/diff.h"
#include "output/formats/markup.h"

#define LINE_HEIGHT 17
#define LINE_COLUMNS 170 /* SVG wraps no text, and a still picture has no script to do it */
#define MARGIN 10

void notes_add(fact_list *notes, const char *class, char *text)
{
	vec_push(notes, (struct fact){ class, text });
}

static bool is_among(const char *label, const char *const *labels)
{
	while (*labels && strcmp(*labels, label) != 0)
		labels++;
	return *labels;
}

/* Takes `facts`, and keeps those that bear on how far the picture can be trusted. */
static void add_facts(fact_list *notes, const char *whose, fact_list facts)
{
	static const char *const plain[] = { "total", "true rate", "accuracy", NULL };
	static const char *const loud[] = { "lost", "cut", "build", "warning", NULL };

	vec_each(fact, &facts) {
		bool is_loud = is_among(fact->label, loud) && strcmp(fact->text, "0") != 0;

		if (is_loud || is_among(fact->label, plain))
			notes_add(notes, is_loud ? "caveat" : "fact",
				  xasprintf("%s%s: %s", whose, fact->label, fact->text));
	}
	facts_free(&facts);
}

fact_list notes_of(const struct recording *rec, const struct recording *base)
{
	char *title = summary_line(rec);
	fact_list notes = { 0 };

	notes_add(&notes, "title", text_printable(title));
	free(title);
	if (base)
		notes_add(&notes, "legend", diff_total(rec, base));
	add_facts(&notes, "", summary_facts(rec));
	if (base)
		add_facts(&notes, "base's ", summary_facts_after(base, rec));
	return notes;
}

/* The bytes of `text` that go on its first line. */
static size_t first_line(const char *text)
{
	size_t size = text_fit(text, LINE_COLUMNS);
	const char *blank = text[size] ? memrchr(text, ' ', size) : NULL;

	return blank ? (size_t)(blank + 1 - text) : size;
}

size_t notes_height(const fact_list *notes)
{
	size_t lines = 0;

	vec_each(note, notes)
		for (const char *at = note->text; *at; at += first_line(at))
			lines++;
	return lines * LINE_HEIGHT + MARGIN;
}

void put_notes(FILE *out, const fact_list *notes)
{
	size_t lines = 0;

	fputs("<g id=\"notes\">\n", out);
	vec_each(note, notes) {
		fprintf(out, "<text class=\"%s\">", note->label);
		for (const char *at = note->text; *at; at += first_line(at)) {
			char *line = xasprintf("%.*s", (int)first_line(at), at);

			fprintf(out, "<tspan x=\"4\" y=\"%zu\">", ++lines * LINE_HEIGHT);
			put_markup(out, "", line);
			fputs("</tspan>", out);
			free(line);
		}
		fputs("</text>\n", out);
	}
	fputs("</g>\n", out);
}
