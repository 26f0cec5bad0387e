/* One walk over a function both writes and reads it, so the two cannot disagree. */
#include "runtime/image.h"
#include "base/diagnostic.h"
#include "runtime/library.h"
#include <string.h>

typedef struct {
    Unit *unit;
    Text *out; /* NULL when reading */
    const char *at, *end;
    dirk_jit_function *function;
    Arch arch;
} Archive;

static void move(Archive *archive, void *place, size_t bytes) {
    if (!bytes)
        return;
    if (archive->out) {
        text_append(archive->out, place, bytes);
        return;
    }
    if (bytes > (size_t)(archive->end - archive->at))
        unit_fail(archive->unit, "value", "the image of a function ends too soon");
    memcpy(place, archive->at, bytes);
    archive->at += bytes;
}
#define MOVE(archive, field) move(archive, &(field), sizeof(field))

/* Each of these returns what it is given when writing, and otherwise new memory. A zero byte follows the array. */
static void *room_for(Archive *archive, const void *items, size_t bytes) {
    return archive->out ? (void *)items : NEW_ARRAY(archive->unit, Bits, bytes / sizeof(Bits) + 1);
}

static void *move_array(Archive *archive, const void *items, size_t bytes) {
    void *place = room_for(archive, items, bytes);
    move(archive, place, bytes);
    return place;
}

static const char *move_string(Archive *archive, const char *string) {
    size_t size = archive->out && string ? strlen(string) + 1 : 0;
    MOVE(archive, size);
    return size ? move_array(archive, string, size) : NULL;
}

static void move_print(Archive *archive, Step *step) {
    step->print.types = move_array(archive, step->print.types, step->count * sizeof(Type));
    PrintPiece *pieces = room_for(archive, step->print.pieces, (step->count + 1) * sizeof(PrintPiece));
    for (uint32_t i = 0; i <= step->count; i++) {
        const char *text = move_string(archive, pieces[i].text), *format = move_string(archive, pieces[i].format);
        if (!archive->out)
            pieces[i] = (PrintPiece){text, format};
    }
    step->print.pieces = pieces;
}

static Step move_step(Archive *archive, Step step) {
    MOVE(archive, step.form), MOVE(archive, step.spare_bits), MOVE(archive, step.a), MOVE(archive, step.b);
    MOVE(archive, step.op), MOVE(archive, step.type), MOVE(archive, step.operand_type);
    MOVE(archive, step.result), MOVE(archive, step.count), MOVE(archive, step.loc);
    /* The interpreter reads one operand past the last. */
    uint32_t *operands = room_for(archive, step.operands, (step.count + 1) * sizeof(uint32_t));
    move(archive, operands, step.count * sizeof(uint32_t));
    step.operands = operands;
    switch (step.op) {
    case IR_LOAD:
    case IR_STORE: MOVE(archive, step.access); break;
    case IR_LAUNCH: MOVE(archive, step.launch); break;
    case IR_TENSOR_MAP: step.map = move_array(archive, step.map, sizeof *step.map); break;
    case IR_FAIL: step.message = move_string(archive, step.message); break;
    case IR_PRINT: move_print(archive, &step); break;
    case IR_CALL: unit_fail(archive->unit, "unsupported", "a function that calls MLIR's runtime has no image");
    default: break;
    }
    return step;
}

static void move_code(Archive *archive, Bytecode *code) {
    MOVE(archive, code->steps.count), MOVE(archive, code->slots.count), MOVE(archive, code->parameters.count);
    code->slots.items = move_array(archive, code->slots.items, code->slots.count * sizeof(Bits));
    code->parameters.items = move_array(archive, code->parameters.items, code->parameters.count * sizeof(Type));
    code->steps.items = room_for(archive, code->steps.items, code->steps.count * sizeof(Step));
    for (uint32_t i = 0; i < code->steps.count; i++) {
        Step step = move_step(archive, code->steps.items[i]);
        if (!archive->out)
            code->steps.items[i] = step;
    }
}

static void move_program(Archive *archive, Program *program) {
    program->name = move_string(archive, program->name);
    program->ptx = move_string(archive, program->ptx);
    move_code(archive, &program->code);
    MOVE(archive, program->kernel_count);
    size_t bytes = program->kernel_count * sizeof(void *);
    program->kernels = (DeviceKernel **)room_for(archive, (const void *)program->kernels, bytes);
    program->kernel_names = (const char **)room_for(archive, (const void *)program->kernel_names, bytes);
    for (uint32_t i = 0; i < program->kernel_count; i++) {
        const char *name = move_string(archive, program->kernel_names[i]);
        if (!archive->out)
            program->kernel_names[i] = name;
    }
}

/* Only the lines that a fault in the host function could quote. The rest is blank, so an image gives no more away. */
static const char *quotable_text(Unit *unit, const Source *source, const Bytecode *code) {
    char *text = unit_copy(unit, source->text, source->length);
    for (uint32_t i = 0; i < source->length; i++)
        text[i] = text[i] == '\n' ? '\n' : ' ';
    for (uint32_t i = 0; i < code->steps.count; i++) {
        uint32_t at = code->steps.items[i].loc - source->start;
        if (at > source->length)
            continue;
        while (at && source->text[at - 1] != '\n')
            at--;
        memcpy(text + at, source->text + at, strcspn(source->text + at, "\n"));
    }
    return text;
}

static void move_sources(Archive *archive, dirk_jit_function *function) {
    for (Source **link = &function->memory.sources;; link = &(*link)->older) {
        Source source = *link ? **link : (Source){0};
        if (!(source.path = move_string(archive, source.path)))
            return;
        MOVE(archive, source.length), MOVE(archive, source.start), MOVE(archive, source.line_count);
        const char *text = archive->out ? quotable_text(archive->unit, &source, &function->program.code) : NULL;
        source.text = move_array(archive, text, source.length);
        source.line_starts = move_array(archive, source.line_starts, source.line_count * sizeof(uint32_t));
        if (!archive->out)
            *link = unit_copy(archive->unit, &source, sizeof source);
    }
}

static void move_function(void *context) {
    Archive *archive = context;
    dirk_jit_function *function = archive->function;
    MOVE(archive, archive->arch.sm), MOVE(archive, archive->arch.specific);
    for (size_t i = 0; i < function->signature.count; i++)
        MOVE(archive, function->signature.formals[i].is_written);
    move_program(archive, &function->program);
    move_sources(archive, function);
}

uint64_t image_stamp(void) {
    const size_t sizes[] = {sizeof(Step), sizeof(TensorMapSpec), IR_OP_COUNT, T_COUNT, LAUNCH_ARGUMENTS};
    uint64_t stamp = hash_mix(hash_bytes(dirk_version(), strlen(dirk_version())), hash_bytes(sizes, sizeof sizes));
    for (const LibraryFile *file = library_files; file->path; file++)
        stamp = hash_mix(stamp, hash_bytes(file->packed, file->packed_size));
    return stamp;
}

void image_write(Text *image, const dirk_jit_function *function) {
    dirk_jit_function copy = *function; /* another thread may be launching it */
    Arch arch = device_info(function->program.device)->user_arch;
    move_function(&(Archive){image->unit, image, .function = &copy, .arch = arch});
}

dirk_status image_load(const char *image, size_t length, Device *device, dirk_jit_function *function) {
    Archive archive = {&function->memory, .at = image, .end = image + length, .function = function};
    if (unit_protect(&function->memory, move_function, &archive) != DIRK_OK)
        return diagnostics_to_error(&function->memory);
    function->signature.name = function->program.name;
    Arch arch = device_info(device)->user_arch;
    if (function->program.ptx && !arch_equal(archive.arch, arch))
        return error_set(DIRK_UNSUPPORTED, "%s was compiled for %s, and this device is %s", function->program.name,
                         arch_name(archive.arch, (char[ARCH_NAME_BYTES]){0}),
                         arch_name(arch, (char[ARCH_NAME_BYTES]){0}));
    return program_load(&function->program, device);
}
