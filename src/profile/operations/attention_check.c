/* attention_check.c: attention from its definition, in f64. A large problem has a sample of its rows compared, and the
 * rest must at least be finite. */
#include "profile/operations/attention.h"
#include <float.h>

enum {
    MOST_ELEMENTS = 576, /* of a row */
    DEVIATIONS = 5,      /* in units of the largest rounding error, so about 9 standard deviations */
    LEAST_SAMPLE = 64    /* rows */
};

/* A weighted sum of rows. A kernel rounds each weight by itself, so those errors add up as squares. Those of the scores
 * may all lean one way. */
typedef struct {
    int64_t count;
    double values[MOST_ELEMENTS], squared_roundings[MOST_ELEMENTS], drifts[MOST_ELEMENTS];
} WeightedSum;

typedef struct {
    double value, drift;
} Weight;

typedef struct {
    const Workload *workload;
    const AttentionShape *shape;
    int tensor;
    int64_t rows, sample;
} Check;

static void add_row(const Check *check, WeightedSum *sum, Weight weight, const double *row) {
    /* What a subnormal weight may lose. FP8's are scaled up by 2^8 first. */
    double least = check->shape->type == DIRK_E4M3 ? 0x1p-17 : check->shape->type == DIRK_F16 ? 0x1p-25 : 0;
    double rounding = MAX(ldexp(fabs(weight.value), -check->workload->host[Q].element->precision), least);
    for (int64_t i = 0; i < sum->count; i++) {
        sum->values[i] += weight.value * row[i];
        sum->squared_roundings[i] += rounding * rounding * row[i] * row[i];
        sum->drifts[i] += weight.drift * fabs(row[i]);
    }
}

/* Its drift is what the tensor cores may lose, which add FP8 products with 13 bits of fraction. */
static Weight dot(const Check *check, const double *a, const double *b, int64_t count, double scale) {
    double sum = 0, magnitude = 0;
    for (int64_t i = 0; i < count; i++) {
        sum += a[i] * b[i];
        magnitude += fabs(a[i] * b[i]);
    }
    return (Weight){sum * scale, (magnitude * scale + 1) * (check->shape->type == DIRK_E4M3 ? 0x1p-11 : 0x1p-19)};
}

/* One query of one head, with what the backward pass is given for it. */
typedef struct {
    double q[MOST_ELEMENTS], d_out[MOST_ELEMENTS], lse;
    Weight delta;
} Query;

static void read_row(const Check *check, int tensor, int64_t row, double *to) {
    const HostMatrix *matrix = &check->workload->host[tensor];
    matrix_read(matrix, (size_t)(row * matrix->columns), (size_t)matrix->columns, to, 1);
}

static void read_query(const Check *check, int64_t row, Query *query) {
    read_row(check, Q, row, query->q);
    if (check->shape->pass == FORWARD)
        return;
    double out[MOST_ELEMENTS];
    read_row(check, D_OUT, row, query->d_out);
    read_row(check, SAVED_OUT, row, out);
    read_row(check, SAVED_LSE, row, &query->lse);
    query->delta = dot(check, query->d_out, out, check->shape->value_size, 1);
}

static double scale_of(const Check *check) { return 1 / sqrt((double)check->shape->head_size); }

static Weight score(const Check *check, const Query *query, const double *key) {
    return dot(check, query->q, key, check->shape->head_size, scale_of(check));
}

static Weight probability(const Check *check, const Query *query, const double *key) {
    Weight own = score(check, query, key);
    double value = exp(own.value - query->lse);
    return (Weight){value, 2 * own.drift * value};
}

/* The gradient of a dot product. A kernel may have rounded the probability in it too. */
static Weight d_product(const Check *check, const Query *query, const double *key, const double *value) {
    Weight p = probability(check, query, key), d_p = dot(check, query->d_out, value, check->shape->value_size, 1);
    double difference = d_p.value - query->delta.value;
    double drift = p.drift * fabs(difference) + p.value * (d_p.drift + query->delta.drift);
    return (Weight){p.value * difference * scale_of(check), drift * scale_of(check)};
}

/* A row of out or d_q. */
static void sum_over_keys(const Check *check, int64_t row, WeightedSum *sum) {
    const AttentionShape *s = check->shape;
    int64_t head = row / s->queries, sequence = head / s->heads, kv_head = head % s->heads / (s->heads / s->kv_heads);
    KeyRange seen = attention_keys_of(s, attention_length(s, sequence), row % s->queries);
    double key[MOST_ELEMENTS], value[MOST_ELEMENTS], top = -DBL_MAX, total = 0;
    Query query;
    read_query(check, row, &query);
    for (int64_t j = seen.first; check->tensor == OUT && j < seen.end; j++) {
        attention_read_key(check->workload, K, sequence, kv_head, j, key);
        double own = score(check, &query, key).value, higher = MAX(top, own);
        total = total * exp(top - higher) + exp(own - higher);
        top = higher;
    }
    if (check->tensor == OUT)
        query.lse = top + log(total);
    for (int64_t j = seen.first; j < seen.end; j++) {
        attention_read_key(check->workload, K, sequence, kv_head, j, key);
        attention_read_key(check->workload, V, sequence, kv_head, j, value);
        if (check->tensor == OUT)
            add_row(check, sum, probability(check, &query, key), value);
        else
            add_row(check, sum, d_product(check, &query, key, value), key);
    }
}

/* A row of d_k or d_v. */
static void sum_over_queries(const Check *check, int64_t row, WeightedSum *sum) {
    const AttentionShape *s = check->shape;
    int64_t j = row % s->keys, kv_head = row / s->keys, sequence = kv_head / s->kv_heads;
    int64_t rows = s->heads / s->kv_heads * s->queries, length = attention_length(s, sequence);
    double key[MOST_ELEMENTS], value[MOST_ELEMENTS];
    attention_read_key(check->workload, K, sequence, kv_head % s->kv_heads, j, key);
    attention_read_key(check->workload, V, sequence, kv_head % s->kv_heads, j, value);
    for (int64_t i = 0; i < rows; i++) {
        KeyRange seen = attention_keys_of(s, length, i % s->queries);
        if (j < seen.first || j >= seen.end)
            continue;
        Query query;
        read_query(check, kv_head * rows + i, &query);
        if (check->tensor == D_V)
            add_row(check, sum, probability(check, &query, key), query.d_out);
        else
            add_row(check, sum, d_product(check, &query, key, value), query.q);
    }
}

static void compare_whole_row(const Check *check, int64_t row, Comparison *comparison) {
    const HostMatrix *result = &check->workload->host[check->tensor];
    const char *name = check->workload->problem.operation->steps->tensors[check->tensor].name;
    WeightedSum sum = {.count = result->columns};
    (check->tensor == OUT || check->tensor == D_Q ? sum_over_keys : sum_over_queries)(check, row, &sum);
    double roundings = check->tensor == OUT ? 1 : 2; /* of a weight, or of one head's share of a sum */
    for (int64_t i = 0; i < sum.count; i++)
        compare_element(comparison, name, result, row, i, sum.values[i],
                        roundings * DEVIATIONS * sqrt(sum.squared_roundings[i]) + sum.drifts[i]);
}

/* Takes one of `sample` equal stretches of the rows. It compares a random row, and the first that is not finite. */
static void compare_stretch(const void *context, int64_t index, Comparison *comparison) {
    const Check *check = context;
    int64_t first = (int64_t)((Wide)check->rows * index / check->sample);
    int64_t end = (int64_t)((Wide)check->rows * (index + 1) / check->sample);
    uint64_t word = random_word(check->workload->bench->method.seed, (uint64_t)index);
    compare_whole_row(check, first + (int64_t)(word % (uint64_t)(end - first)), comparison);
    for (int64_t row = first; row < end && end > first + 1 && !comparison->has_failed; row++) {
        double values[MOST_ELEMENTS], total = 0;
        read_row(check, check->tensor, row, values);
        for (int64_t i = 0; i < check->workload->host[check->tensor].columns; i++)
            total += values[i];
        if (!isfinite(total))
            compare_whole_row(check, row, comparison);
    }
}

bool attention_check(const Workload *workload, int rounded_parts, Finding *finding) {
    (void)rounded_parts;
    const double most_work = 0x1p27; /* elements that the reference reads for one tensor */
    const AttentionShape *s = attention_of(workload);
    for (int tensor = OUT; tensor <= D_V; tensor++) {
        const HostMatrix *result = &workload->host[tensor];
        int64_t rows = result->count * result->rows;
        int64_t terms = tensor == OUT || tensor == D_Q ? s->keys : s->heads / s->kv_heads * s->queries;
        int64_t affordable = (int64_t)(most_work / (double)terms / (double)(s->head_size + s->value_size));
        const Check check = {workload, s, tensor, rows, MIN(rows, MAX(affordable, LEAST_SAMPLE))};
        if (rows && !compare_rows(check.sample, compare_stretch, &check, &workload->bench->method.closeness, finding))
            return false;
    }
    return true;
}
