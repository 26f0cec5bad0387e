/* evaluator.h: what the parts of the evaluator, and the built-in functions, share. */
#ifndef LANG_EVAL_EVALUATOR_H
#define LANG_EVAL_EVALUATOR_H
#include "base/diagnostic.h"
#include "ir/build.h"
#include "lang/lang.h"

/* Names with a meaning of their own: ev->names.init_ is "__init__". */
/* clang-format off */
#define SPECIAL_NAMES(X) \
    X(init) X(new) X(call) X(getattr) X(setattr) X(getitem) X(setitem) X(delitem) X(class_getitem) \
    X(init_subclass) X(iter) X(next) X(len) X(contains) X(bool) X(index) X(int) X(float) X(hash) X(str) X(repr) \
    X(format) X(enter) X(exit) X(condition) X(around) X(name) X(class) X(dict) X(mro) X(all) X(file) X(get) X(set_name) \
    X(set) X(value) X(instancecheck) X(subclasscheck) X(foreign_type)
/* clang-format on */

typedef struct {
    Container *container;
    Store *store;
} Change;

/* What kernel(arguments) gave. */
typedef struct {
    const Object *object;
    const Name *name;
    Loc loc;
    bool is_dropped;
} KernelCall;

/* A host function's tensor whose size is known only at run time. */
typedef struct {
    const char *name;
    Instr *is_large;
} SizedTensor;

/* Of the function that is being compiled; see indexes.h. A large tensor spans 2^31 elements or more. */
typedef struct {
    bool are_large;   /* one of its examples is large */
    bool needs_small; /* it is right only if none of its tensors is */
    Site cause;       /* of that */
    VECTOR(SizedTensor) tensors;
    Value grid_x;      /* of the kernel that is being compiled */
    bool grid_is_line; /* its y and z are known to be 1 */
} Sizes;

typedef struct Watch Watch;

/* A value that was formatted into a string while compiling, and the bytes of the string that stand for it. */
typedef struct {
    size_t start, length;
    Value value;
    const Name *specification;
} StringField;

typedef struct {
    const Name *string;
    VECTOR(StringField) found;
} FieldList;

struct Evaluator {
    Unit *unit;
    Embedder embedder;
    Builder ir; /* has a function only while something is being compiled */
    Algebra algebra;
    Sizes sizes;
    uint64_t steps, steps_at_look; /* the second, when it last looked for an interrupt */

    Container builtins, modules;
    Class *classes[V_KIND_COUNT], *scalar_classes[T_COUNT], *system_exit;
#define AS_NAME_FIELD(word) const Name *word##_;
    struct {
        SPECIAL_NAMES(AS_NAME_FIELD)
        const Name *forward[OP_COUNT], *reflected[OP_COUNT], *in_place[OP_COUNT], *args;
    } names;

    uint32_t epoch;       /* advances wherever run-time paths may part */
    VECTOR(Change) trail; /* the stores that writes replaced, oldest first */
    uint32_t visit;
    Store *empty_store;
    Frame *spare_frames[8]; /* by size */
    Site *spare_sites;
    struct RunTimeLoop *loops;         /* innermost first */
    uint32_t open_regions;             /* run-time arms and loops */
    bool narrow_offsets;               /* the offset that is being computed is known to fit in 32 bits */
    Text output;                       /* printed inside a run-time loop, whose body may yet be evaluated again */
    Value exception;                   /* what the current failure raised, if Python would let it be caught */
    uint32_t open_tries, script_tries; /* the latter were open when this compile began */
    VECTOR(KernelCall) unlaunched;
    Watch *watch; /* usually NULL */
    VECTOR(FieldList) field_lists;
    uint32_t field_lists_made;

    /* For a script that has CPython behind it; see core/embedding.c. */
    Value outside;              /* finds what the language lacks; usually V_UNBOUND */
    Container kept;             /* no run-time path undoes it */
    VECTOR(const Name *) asked; /* a loop whose body is evaluated again takes its questions back */
};

/* Errors. raise_error is for those that Python has a class for, such as "KeyError"; `except` can catch them. */
_Noreturn void raise_error(Evaluator *ev, const char *class_name, const char *format, ...) PRINTF_LIKE(3, 4);
_Noreturn void raise_as(Evaluator *ev, const char *class_name, const char *kind, const char *format, ...)
    PRINTF_LIKE(4, 5);
_Noreturn void raise_value(Evaluator *ev, Value exception);
Value call_catching(Evaluator *ev, Value callee, const Args *args, const char *class_name); /* V_UNBOUND if caught */
void count_steps(Evaluator *ev, uint64_t steps); /* fails at the limit; call it for work that grows with a value */
void print_text(Evaluator *ev, const char *text, size_t length);

/* values.c */
Value wide_value(Evaluator *ev, Wide number); /* fails past 80 bits */
Value text_value(Evaluator *ev, const char *bytes, size_t length);
Sequence *sequence_new(Evaluator *ev, uint32_t count);                                   /* for the caller to fill in */
Value sequence_value(Evaluator *ev, ValueKind kind, const Value *items, uint32_t count); /* copies the items */
Class *class_of(Evaluator *ev, Value value);
const char *type_name(Evaluator *ev, Value value);
Value builtin_named(Evaluator *ev, const char *name);
Value keyword(const Args *args, const char *name); /* V_UNBOUND if it was not passed */
Value readable(Evaluator *ev, Value value);        /* fails if a value taken from a container is V_DEFERRED */

/* These need the value at compile time. A typed constant serves; so does a loop's index, by unrolling that loop. */
int64_t expect_int(Evaluator *ev, Value value, const char *what); /* what: "a list index" */
bool expect_truth(Evaluator *ev, Value value);
const Name *expect_string(Evaluator *ev, Value value, const char *what);
void refuse_run_time(Evaluator *ev, Value value, const char *what, const char *mend); /* mend may be NULL */
Value expect_constant(Evaluator *ev, Value value, const char *what); /* a V_SCALAR becomes a Python number */

/* A V_BOOL, or a run-time Boolean. */
Value condition_of(Evaluator *ev, Value value);

/* store.c. A span is valid until its container is next written. */
Container *container_new(Evaluator *ev, ValueKind kind); /* V_LIST, V_DICT or V_SET */
void container_init(Evaluator *ev, Container *container, int holds);
Span container_span(Evaluator *ev, const Container *container);          /* pairs come as key, value, key, value, ... */
uint32_t container_length(Evaluator *ev, const Container *container);    /* as len() counts */
Value *container_resize(Evaluator *ev, Container *list, uint32_t count); /* for writing; old items are kept */
Value list_value(Evaluator *ev, const Value *items, uint32_t count);
void list_append(Evaluator *ev, Container *list, Value item);
void list_set(Evaluator *ev, Container *list, uint32_t index, Value item);
void list_drop_last(Evaluator *ev, Container *list);
Span dict_last_pair(Evaluator *ev, const Container *dict);       /* empty if there is none */
Value dict_get(Evaluator *ev, const Container *dict, Value key); /* V_UNBOUND if missing; may be V_DEFERRED */
Value dict_get_name(Evaluator *ev, const Container *dict, const Name *key);
void dict_set(Evaluator *ev, Container *dict, Value key, Value value);
bool dict_delete(Evaluator *ev, Container *dict, Value key);
void dict_clear(Evaluator *ev, Container *dict);

/* classes.c, attributes.c */
Class *class_new(Evaluator *ev, const Name *name, Span bases); /* no bases means `object` */
bool is_subclass(const Class *class, const Class *base);
#define READ_ANNOTATIONS "<annotations>" /* the attribute of a class whose __annotations__ have been read */
Value class_lookup(Evaluator *ev, const Class *class, const Name *name); /* unbound; V_UNBOUND if missing */
Value object_new(Evaluator *ev, Class *class);
Value find_attribute(Evaluator *ev, Value owner, const Name *name);              /* V_UNBOUND if missing */
void store_attribute(Evaluator *ev, Value owner, const Name *name, Value value); /* without __setattr__ */
void delete_attribute(Evaluator *ev, Value owner, const Name *name);
void install_builtins(Evaluator *ev, Container *into, const Builtin *table); /* the table ends with no name */

/* What ev->outside(kind, owner, name) finds; V_UNBOUND if that is NotImplemented, or there is no outside. */
Value find_outside(Evaluator *ev, const char *kind, Value owner, const Name *name);

/* Calls a special method that the language, not C, defines for the value's class; V_UNBOUND if there is none. */
Value call_special(Evaluator *ev, Value self, const Name *name, const Value *others, uint32_t count);

/* operators.c: every operator but `and` and `or`, on values of any kind. A comparison may give a run-time Boolean. */
Value binary_op(Evaluator *ev, Operator op, Value a, Value b);
Value unary_op(Evaluator *ev, Operator op, Value a);

/* scalars.c: numbers of which at least one is a V_SCALAR. */
Value scalar_binary(Evaluator *ev, Operator op, Value a, Value b);
Value scalar_unary(Evaluator *ev, Operator op, Value a);
Value scalar_extreme(Evaluator *ev, bool is_max, Value a, Value b);
Value scalar_abs(Evaluator *ev, Value a);
Type common_type(Value a, Value b);
Type natural_type(Value number);                          /* Int32 if it fits, Float32, ... */
Instr *scalar_of(Evaluator *ev, Value number, Type type); /* converts; takes Python numbers too */
Value python_number_of(Evaluator *ev, const Instr *constant);

/* What follows is in python/: the behaviour of Python's own types. */

/* Fills in ev->builtins, and the methods and `construct` of ev->classes, which exist already. */
void python_install(Evaluator *ev);
extern const Builtin math_builtins[]; /* the module _math */

/* On Python's numbers, strings and collections, OP_IN too. NOT_HANDLED if the kinds do not fit. */
Value python_binary(Evaluator *ev, Operator op, Value a, Value b);
Value python_in_place(Evaluator *ev, Operator op, Value a, Value b); /* changes a list, dict or set */
Value python_unary(Evaluator *ev, Operator op, Value a);

/* On values of any kind, through special methods where they have them. */
Value get_item(Evaluator *ev, Value owner, Value key);
void set_item(Evaluator *ev, Value owner, Value key, Value value);
void delete_item(Evaluator *ev, Value owner, Value key);
Span iterate(Evaluator *ev, Value iterable);     /* all its items, which stay as they are whatever happens to it */
bool is_iterator(Evaluator *ev, Value value);    /* an object with __next__, which need not end */
Value advance(Evaluator *ev, Value iterator);    /* its next item; V_UNBOUND at the end */
uint64_t value_hash(Evaluator *ev, Value value); /* a string's is its Name's */
bool keys_equal(Evaluator *ev, Value a, Value b);
void value_str(Evaluator *ev, Text *out, Value value);
void value_repr(Evaluator *ev, Text *out, Value value);
Value value_converted(Evaluator *ev, Value value, char conversion); /* a str, as after a field's !s, !r or !a */
void value_format(Evaluator *ev, Text *out, Value value, const Name *specification);

/* These build a string that remembers the run-time values in it. A conversion is that of !s, !r or !a, or is 0. */
void fields_add_string(Evaluator *ev, FieldList *fields, Text *out, Value string);
void fields_add_value(Evaluator *ev, FieldList *fields, Text *out, Value value, char conversion,
                      const Name *specification);
/* For a value that the caller has written itself, from `start` to the end of `out`. */
void fields_note_value(Evaluator *ev, FieldList *fields, Text *out, size_t start, Value value,
                       const Name *specification);
Value fields_finish(Evaluator *ev, FieldList *fields, const Text *text);
/* A text, and then for each value a tuple (value, specification) and another text. */
Value fields_split(Evaluator *ev, Value string);

/* The tuple, int or the like inside an instance of a class derived from one; any other value as it is. */
Value underlying(Evaluator *ev, Value value);
Value find_protocol_method(Evaluator *ev, Value owner, const Name *name); /* of a built-in type, or UNBOUND */
Value derived_special(Evaluator *ev, Value self, const Name *name, const Value *others, uint32_t count);

/* The fourth item of a V_RANGE, where it is not None. */
enum { UNROLL_CONSTEXPR = -2, UNROLL_FULLY = -1, UNROLL_DEFAULT = 0, UNROLL_NEVER = 1 };

/* A V_RANGE whose bounds are known at compile time. */
typedef struct {
    int64_t start, step;
    uint64_t count;
} Progression;
Progression range_progression(Evaluator *ev, Value range);
#endif
