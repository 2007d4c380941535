#include "base/mem.h"
#include "elf/types.h"
#include "vm/layout.h"

struct layout_table *layout_with_dwarf(const struct layout_table *table, struct binary *bin)
{
	struct type_question *questions;
	struct {
		struct layout_table table;
		struct layout_row rows[];
	} * copy;
	size_t count = 0;

	while (table->rows[count].name)
		count++;
	questions = xcalloc(count + 1, sizeof(*questions));
	copy = xcalloc(1, sizeof(*copy) + (count + 1) * sizeof(*copy->rows));
	for (size_t i = 0; i < count; i++)
		questions[i].name = table->rows[i].name;
	types_answer(bin, questions, count);
	for (size_t i = 0; i < count; i++) {
		copy->rows[i] = table->rows[i];
		if (questions[i].answered)
			copy->rows[i].value = questions[i].answer;
	}
	free(questions);
	copy->table = *table;
	copy->table.rows = copy->rows;
	return &copy->table;
}
