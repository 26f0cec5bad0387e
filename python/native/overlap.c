/* Whether two tensors share a byte. Views may interleave without doing so, as two column halves of a matrix do. */
#include "native.h"
#include <stdlib.h>

/* Views with unrelated strides can take a step for each row. Past this many, they are taken to be apart. */
enum { MOST_STEPS = 1000 };

/* Any multiple of `stride`, up to `reach`. */
typedef struct {
    uint64_t stride, reach;
} Term;

typedef struct {
    Term terms[2 * MOST_MODES]; /* by rising stride */
    int count, steps;
    int dense; /* the first terms, which with the bytes of the elements leave no gaps */
} Sum;

static void add_term(Sum *sum, Term term) {
    int at = 0;
    while (at < sum->count && sum->terms[at].stride < term.stride)
        at++;
    if (at < sum->count && sum->terms[at].stride == term.stride) {
        sum->terms[at].reach += term.reach;
        return;
    }
    for (int i = sum->count++; i > at; i--)
        sum->terms[i] = sum->terms[i - 1];
    sum->terms[at] = term;
}

static void add_offsets(Sum *sum, const dirk_tensor *view) {
    for (int i = 0; i < view->ndim; i++) {
        uint64_t stride = (uint64_t)llabs(view->strides[i]) * (view->bits / 8);
        if (view->shape[i] > 1)
            add_term(sum, (Term){stride, stride * (uint64_t)(view->shape[i] - 1)});
    }
}

/* Whether the terms up to `last` can make `target`, which is no more than their whole `reach`. */
static bool can_make(Sum *sum, int last, uint64_t reach, uint64_t target) {
    if (last < sum->dense)
        return true;
    Term term = sum->terms[last];
    reach -= term.reach;
    uint64_t rest = target > term.reach ? target - term.reach : target % term.stride;
    for (; rest <= MIN(target, reach) && sum->steps++ < MOST_STEPS; rest += term.stride)
        if (can_make(sum, last - 1, reach, rest))
            return true;
    return false;
}

static bool overlap(const Tensor *a, const Tensor *b) {
    if (!b->object)
        return false;
    Span first = tensor_span(a), second = tensor_span(b);
    if (first.end <= second.start || second.end <= first.start || !tensor_size(a) || !tensor_size(b))
        return false;
    /* A shared byte lies one of a's offsets above a's lowest byte, and one of b's below b's highest. */
    Sum sum;
    sum.count = sum.steps = sum.dense = 0;
    add_offsets(&sum, &a->view);
    add_offsets(&sum, &b->view);
    uint64_t filled = (a->view.bits + b->view.bits) / 8 - 2;
    while (sum.dense < sum.count && sum.terms[sum.dense].stride <= filled + 1)
        filled += sum.terms[sum.dense++].reach;
    uint64_t reach = (first.end - 1 - first.start) + (second.end - 1 - second.start);
    return can_make(&sum, sum.count - 1, reach, second.end - 1 - first.start);
}

/* `read` broadcasts to the shape of `written`. */
static bool coincide(const dirk_tensor *written, const dirk_tensor *read) {
    for (int i = written->ndim - 1, j = read->ndim - 1; i >= 0; i--, j--)
        if (written->shape[i] > 1 &&
            (j < 0 || read->shape[j] != written->shape[i] || read->strides[j] != written->strides[i]))
            return false;
    return written->data == read->data && written->bits == read->bits;
}

bool check_apart(const Tensor *written, const Tensor *read) {
    return !overlap(written, read) || REFUSE("%s overlaps %s, which is still being read", written->name, read->name);
}

bool check_same_or_apart(const Tensor *written, const Tensor *read) {
    return coincide(&written->view, &read->view) || !overlap(written, read) ||
           REFUSE("%s overlaps %s; they must be the same elements in the same order, or lie apart", written->name,
                  read->name);
}
