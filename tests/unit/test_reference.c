/* The profiler's check must pass any right result, and catch the mistakes that kernels make. */
#include "profile/reference.h"
#include <math.h>
#include <setjmp.h>
#include <stdlib.h>

#include <cmocka.h>

/* With no budget the check uses its largest blocks, as it does on the largest problems. */
static const int64_t budgets[] = {REFERENCE_BUDGET, 0};

typedef struct {
    GemmInputs inputs;
    HostMatrix d;
} Case;

static HostMatrix gaussian(dirk_type type, dirk_layout layout, int64_t rows, int64_t columns, uint64_t seed) {
    HostMatrix matrix = {element_type_of(type), layout, rows, columns, NULL};
    assert_int_equal(matrix_allocate(&matrix, "a matrix"), DIRK_OK);
    matrix_fill_gaussian(&matrix, seed);
    return matrix;
}

static double element(const HostMatrix *matrix, int64_t row, int64_t column) {
    return matrix_get(matrix, matrix_index(matrix, row, column));
}

static double truncate_to_f32(double value) { return f64_from_bits(f64_to_bits(value) >> 29 << 29); }

/* Sums as the least exact tensor cores do, leaving out the terms from first_dropped to the next multiple of 16. */
static void compute(Case *test, int64_t row, int64_t column, int64_t first_dropped) {
    const GemmInputs *inputs = &test->inputs;
    double sum = 0;
    for (int64_t k = 0; k < inputs->a.columns; k++) {
        if (k < first_dropped || k / 16 != first_dropped / 16)
            sum += element(&inputs->a, row, k) * element(&inputs->b, k, column);
        sum = k % 8 == 7 ? truncate_to_f32(sum) : sum;
    }
    float value = (float)inputs->alpha * (float)truncate_to_f32(sum);
    value += (float)inputs->beta * (float)element(&inputs->c, row, column);
    matrix_set(&test->d, matrix_index(&test->d, row, column), value);
}

/* The bits of layouts are those of A, B, C and D. */
static Case right_result(dirk_type in, dirk_type out, int layouts, int64_t m, int64_t n, int64_t k, double alpha,
                         double beta) {
    Case test = {{alpha, beta, gaussian(in, layouts & 1, m, k, 1), gaussian(in, layouts >> 1 & 1, k, n, 2),
                  gaussian(out, layouts >> 2 & 1, m, n, 3)},
                 gaussian(out, layouts >> 3 & 1, m, n, 4)};
    for (int64_t i = 0; i < m * n; i++)
        compute(&test, i / n, i % n, k);
    return test;
}

/* Frees the case, and returns the mismatch that the largest blocks found. */
static Mismatch expect(Case *test, bool is_right) {
    Mismatch mismatch = {0};
    for (size_t i = 0; i < COUNT_OF(budgets); i++) {
        Reference *reference;
        assert_int_equal(reference_create(&test->inputs, budgets[i], &reference), DIRK_OK);
        assert_int_equal(reference_check(reference, &test->d, &mismatch), is_right);
        reference_free(reference);
    }
    free(test->inputs.a.data), free(test->inputs.b.data), free(test->inputs.c.data), free(test->d.data);
    return mismatch;
}

static void right_results_pass(void **state) {
    (void)state;
    static const int64_t shapes[][3] = {{1, 1, 1}, {0, 5, 3}, {33, 17, 0}, {150, 131, 2}, {37, 70, 201}, {3, 9, 40000}};
    static const double scalars[][2] = {{1, 0}, {-0.3, 1.7}, {0, 1}, {1e-7, 0}, {3e4, 0}};
    int variant = 0;
    for (size_t shape = 0; shape < COUNT_OF(shapes); shape++)
        for (size_t scalar = 0; scalar < COUNT_OF(scalars); scalar++)
            for (dirk_type out = DIRK_F16; out <= DIRK_F32; out++, variant++) {
                Case test = right_result(variant / 16 % 2 ? DIRK_F16 : DIRK_BF16, out, variant, shapes[shape][0],
                                         shapes[shape][1], shapes[shape][2], scalars[scalar][0], scalars[scalar][1]);
                expect(&test, true);
            }
}

static void a_step_dropped_in_one_fragment_is_caught(void **state) {
    (void)state;
    Case test = right_result(DIRK_BF16, DIRK_BF16, 2, 32, 32, 32768, 1, 0);
    for (int i = 0; i < 16 * 8; i++)
        compute(&test, 16 + i / 8, 8 + i % 8, 4096);
    Mismatch mismatch = expect(&test, false);
    assert_in_range(mismatch.row, 16, 31);
    assert_in_range(mismatch.column, 8, 15);
}

static void a_dropped_last_term_is_caught(void **state) {
    (void)state;
    Case test = right_result(DIRK_BF16, DIRK_BF16, 2, 40, 40, 4097, 1, 0);
    for (int i = 0; i < 40 * 40; i++)
        compute(&test, i / 40, i % 40, 4096);
    expect(&test, false);
}

static void one_wrong_element_is_named(void **state) {
    (void)state;
    static const double values[] = {NAN, INFINITY, 1000};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        Case test = right_result(DIRK_F16, DIRK_F16, (int)i * 5, 200, 210, 64, 1, 0.5);
        matrix_set(&test.d, matrix_index(&test.d, 199, 101), values[i]); /* between the grid of single elements */
        Mismatch mismatch = expect(&test, false);
        assert_int_equal(mismatch.row, 199);
        assert_int_equal(mismatch.column, 101);
    }
}

static void two_swapped_rows_are_caught(void **state) {
    (void)state;
    for (int row = 0; row < 15; row++) {
        Case test = right_result(DIRK_F16, DIRK_F16, 0, 200, 48, 32, 1, 0);
        for (int column = 0; column < 48; column++) {
            double upper = element(&test.d, row, column), lower = element(&test.d, row + 1, column);
            matrix_set(&test.d, matrix_index(&test.d, row, column), lower);
            matrix_set(&test.d, matrix_index(&test.d, row + 1, column), upper);
        }
        expect(&test, false);
    }
}

static void too_little_precision_is_caught(void **state) {
    (void)state;
    Case test = right_result(DIRK_F16, DIRK_F32, 0, 64, 64, 512, 1, 0);
    for (size_t i = 0; i < 64 * 64; i++)
        matrix_set(&test.d, i, f16_from_bits(f16_to_bits(matrix_get(&test.d, i))));
    expect(&test, false);
}

static void the_inputs_are_gaussian(void **state) {
    (void)state;
    enum { COUNT = 3 << 19 };
    HostMatrix matrix = gaussian(DIRK_BF16, DIRK_ROW_MAJOR, 3, COUNT / 3, 7);
    double mean = 0, variance = 0, fourth = 0, neighbours = 0;
    for (size_t i = 0; i < COUNT; i++) {
        double value = matrix_get(&matrix, i);
        mean += value / COUNT;
        variance += value * value / COUNT;
        fourth += value * value * value * value / COUNT;
        neighbours += value * matrix_get(&matrix, (i + 1) % COUNT) / COUNT;
    }
    assert_true(fabs(mean) < 0.01 && fabs(variance - 1) < 0.1 && fabs(fourth - 3) < 0.6 && fabs(neighbours) < 0.01);
    free(matrix.data);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(right_results_pass),
        cmocka_unit_test(a_step_dropped_in_one_fragment_is_caught),
        cmocka_unit_test(a_dropped_last_term_is_caught),
        cmocka_unit_test(one_wrong_element_is_named),
        cmocka_unit_test(two_swapped_rows_are_caught),
        cmocka_unit_test(too_little_precision_is_caught),
        cmocka_unit_test(the_inputs_are_gaussian),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
