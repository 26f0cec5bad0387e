/* save.c: writes D in C order, in a type that NumPy has. */
#include "cli/gemm/types.h"
#include <stdlib.h>
#include <string.h>

enum { HEADER, DATA, PIECES };

/* Fills `saved` from the corners of D's matrices, starting with number `first`. */
static void copy_out(const Operand *d, int64_t first, HostMatrix *saved) {
    size_t next = 0;
    int parts = holds_complex(d) ? 2 : 1;
    for (int64_t index = 0; index < saved->count; index++) {
        HostMatrix planes[] = {matrix_in_batch(&d->planes[0], first + index),
                               matrix_in_batch(&d->planes[d->is_planar], first + index)};
        for (int64_t row = 0; row < saved->rows; row++)
            for (int64_t column = 0; column < saved->columns; column++) {
                size_t at = matrix_index(planes, row, column);
                for (int part = 0; part < parts; part++)
                    matrix_set(
                        saved, next++,
                        matrix_get(&planes[part], is_complex_type(planes->element) ? 2 * at + (size_t)part : at));
            }
    }
}

static dirk_status prepare(Job *job, int group, Piece pieces[PIECES]) {
    const Operand *d = &job->operands[D];
    File *file = &d->files[group];
    NumpyType type = saved_as(d);
    Npy array = {.kind = type.kind, .item_bytes = type.bytes, .rank = job->is_grouped ? 0 : d->stack.rank};
    memcpy(array.shape, d->stack.extents, array.rank * sizeof *array.shape);
    array.shape[array.rank++] = file->rows;
    array.shape[array.rank++] = file->columns;
    HostMatrix saved = {element_type_of(type.type == DIRK_B1 ? DIRK_U8 : type.type),
                        DIRK_ROW_MAJOR,
                        file->rows,
                        file->columns,
                        d->planes->count / d->file_count,
                        d->planes->data};
    if (job->is_grouped || saved.element != d->planes->element || d->planes->layout != DIRK_ROW_MAJOR) {
        TRY(matrix_allocate(&saved, "D"));
        file->bytes = saved.data;
        if (matrix_bytes(&saved))
            copy_out(d, group, &saved);
    }
    char header[NPY_MAX_HEADER_BYTES];
    size_t header_bytes = npy_format_header(&array, header);
    pieces[HEADER] = (Piece){unit_copy(&job->unit, header, header_bytes), header_bytes};
    pieces[DATA] = (Piece){saved.data, matrix_bytes(&saved)};
    return DIRK_OK;
}

dirk_status save_result(Job *job) {
    size_t count = (size_t)job->operands[D].file_count;
    Piece *pieces = NEW_ARRAY(&job->unit, Piece, PIECES * count);
    for (size_t group = 0; group < count; group++)
        TRY(prepare(job, (int)group, pieces + PIECES * group));
    return job->is_grouped ? output_write_numbered(job->output, pieces, PIECES, count)
                           : output_write_pieces(job->output, pieces, PIECES);
}
