/* python.h: what the files that give Python's own types their behaviour share. */
#ifndef LANG_PYTHON_PYTHON_H
#define LANG_PYTHON_PYTHON_H
#include "base/formats/utf8.h"
#include "lang/eval/evaluator.h"

/* For text_value's bytes, a memmove and the like, which are far cheaper than a step each. */
static inline void count_bytes(Evaluator *ev, uint64_t bytes) { count_steps(ev, bytes / 8 + 1); }
static inline bool is_given(Value value) { return value.kind != V_UNBOUND && value.kind != V_NONE; }
static inline Value finish_text(Evaluator *ev, Text *text) { return text_value(ev, text_string(text), text->length); }

/* install.c */
Value option(const Args *args, uint32_t index, const char *name); /* passed by position or by name */
Value self_of(Evaluator *ev, const Args *args, ValueKind kind);   /* fails if it is of another kind */

/* numbers.c */
Value number_binary(Evaluator *ev, Operator op, Value a, Value b);
bool order_satisfies(Operator op, int order);                  /* order: negative, zero or positive */
Value number_of(Evaluator *ev, Value value, const char *what); /* a Python number; also of a typed constant */
Wide integer_of(Evaluator *ev, Value value, const char *what);
double real_of(Evaluator *ev, Value value, const char *what);
Value whole_value(Evaluator *ev, double whole); /* an int */
Value multiply_integers(Evaluator *ev, Wide a, Wide b);
extern const Builtin number_builtins[], number_constructors[], int_methods[], float_methods[];

/* digits.c: numbers to and from text, whatever the locale. */
void add_digits(Text *out, Wide magnitude, int base);
void add_real(Text *out, double number, char style, int precision, bool keeps_point); /* as printf's e, f or g */
void add_shortest_real(Text *out, double number);
bool parse_real(Unit *unit, const char *text, size_t length, double *number);
bool parse_integer(const char *text, size_t length, int base, Wide *number); /* saturates far beyond 80 bits */

/* operators.c. A condition is a V_BOOL or a run-time Boolean. */
Value both(Evaluator *ev, Value condition, Value other);
Value either(Evaluator *ev, Value condition, Value other);
Value values_equal(Evaluator *ev, Value a, Value b); /* a condition */
static inline bool is_known(Value condition, bool truth) { return condition.kind == V_BOOL && condition.low == truth; }

/* items.c */
uint32_t checked_count(Evaluator *ev, Wide count);         /* counts a step for each item; a negative count is 0 */
Value tuple_new(Evaluator *ev, Wide count, Value **items); /* for the caller to fill in */
Value pair_value(Evaluator *ev, Value first, Value second);
Span items_of(Evaluator *ev, Value tuple_or_list); /* not a copy, and not yet `readable` */
Value length_of(Evaluator *ev, Value value);
Progression slice_progression(Evaluator *ev, Value slice, int64_t length);
void list_splice(Evaluator *ev, Container *list, uint32_t at, uint32_t removed, Span added);

/* selection.c: reads the item of a list or tuple at a run-time index, or writes it unless `stored` is V_UNBOUND. */
Value select_item(Evaluator *ev, Value owner, Value key, Value stored);

/* iteration.c */
void install_iterator(Evaluator *ev);
Value reversed_list(Evaluator *ev, Span items);
void sort_values(Evaluator *ev, Container *list, const Args *args); /* takes `key` and `reverse` from args */
extern const Builtin iteration_builtins[];

/* sequences.c, tables.c */
Value table_copy(Evaluator *ev, Value dict_or_set);
void dict_update(Evaluator *ev, Container *dict, Value source);
void set_update(Evaluator *ev, Operator op, Container *set, Value iterable); /* |=, &=, -= or ^= */
bool is_subset(Evaluator *ev, Value set, Value other);
extern const Builtin sequence_constructors[], tuple_methods[], list_methods[], slice_methods[], bounds_properties[];
extern const Builtin table_constructors[], dict_methods[], dict_static_methods[], set_methods[];

/* strings.c */
static inline bool is_space(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }
static inline bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
size_t character_count(const char *bytes, size_t length);
size_t character_offset(const char *bytes, size_t length, size_t index); /* `length` if there are too few */
uint32_t character_code(const char *bytes, size_t length);               /* of just one */
void add_character(Evaluator *ev, Text *out, Wide code_point);
void add_repeated(Evaluator *ev, Text *out, const char *bytes, size_t length, Wide times);
const char *find_bytes(Evaluator *ev, const char *from, const char *end, const Name *part);
extern const Builtin string_builtins[], string_methods[];

/* format.c */
Value percent_format(Evaluator *ev, const Name *format, Value operand);
Value string_format(Evaluator *ev, const Args *args);

/* print.c */
const char *repr_text(Evaluator *ev, Value value);
Value text_of(Evaluator *ev, void (*add)(Evaluator *ev, Text *out, Value value), Value value); /* a str */
void add_default_repr(Evaluator *ev, Text *out, Value object);
extern const Builtin print_builtins[], print_constructors[];

/* objects.c */
extern const Builtin object_builtins[], object_constructors[], object_methods[], object_static_methods[];
extern const Builtin object_class_methods[], property_methods[], property_properties[], wrapper_properties[];

/* exceptions.c */
void install_exceptions(Evaluator *ev);
_Noreturn void raise_key_error(Evaluator *ev, Value key);

/* derived.c */
extern const Builtin derivable_static_methods[], mutable_methods[], item_methods[];
#endif
