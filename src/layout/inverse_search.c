/* inverse_search.c: inverses of layouts whose modes overlap or interleave, found by trying every layout that could be
 * one, a mode at a time. */
#include "layout/modes.h"
#include <stdlib.h>

enum { MOST_MODES = 64 };

typedef struct {
    int64_t extent, stride;
} Guess;

typedef struct {
    Effort effort;
    Digits digits;
    int64_t size;        /* of a right inverse */
    uint32_t most_modes; /* in this round of the search for one */
    Guess modes[MOST_MODES];
    uint32_t count;
    struct Pair *pairs[MOST_MODES]; /* what a left inverse must still do after each number of modes */
} Search;

static Modes found_modes(const Search *search) {
    Modes modes = {0};
    for (const Guess *mode = search->modes; mode < search->modes + search->count; mode++)
        modes_add(search->effort.algebra, &modes, int_constant(mode->extent), int_constant(mode->stride));
    return modes;
}

/* Whether the modes guessed so far send `value` to an index that has it, and moves no mode other than the digits. */
static bool inverts(Search *search, int64_t value) {
    effort_spend(&search->effort, search->count + search->digits.count);
    Wide index = 0, rebuilt = 0, result = 0;
    for (int64_t i = 0, rest = value; i < search->count; rest /= search->modes[i++].extent)
        index += (Wide)(rest % search->modes[i].extent) * search->modes[i].stride;
    for (uint32_t i = 0; i < search->digits.count && index <= INT64_MAX; i++) {
        Digit digit = search->digits.items[i];
        int64_t coordinate = (int64_t)index / digit.weight.value % digit.extent.value;
        rebuilt += (Wide)coordinate * digit.weight.value;
        result += (Wide)coordinate * digit.stride.value;
    }
    return rebuilt == index && result == value;
}

static bool extend_right(Search *search, int64_t covered);

static bool try_right_stride(Search *search, int64_t covered, int64_t stride) {
    Guess *mode = &search->modes[search->count++];
    int64_t most = search->size / covered;
    for (*mode = (Guess){2, stride}; mode->extent <= most; mode->extent++) {
        int64_t value = covered * (mode->extent - 1), end = value + covered;
        while (value < end && inverts(search, value))
            value++;
        if (value < end)
            break;
        if (most % mode->extent == 0 && extend_right(search, end))
            return true;
    }
    search->count--;
    return false;
}

/* Tries as the next stride each index whose value is `covered`; the first `count` digits must still give `missing`. */
static bool try_preimages(Search *search, int64_t covered, uint32_t count, int64_t missing, Wide index) {
    unit_check_stack(search->effort.algebra->unit);
    effort_spend(&search->effort, 4);
    if (!count)
        return index <= INT64_MAX && try_right_stride(search, covered, (int64_t)index);
    Digit digit = search->digits.items[count - 1];
    int64_t most = MIN(digit.extent.value - 1, missing / digit.stride.value);
    /* The first digit has stride 1, and must give all that is missing. */
    for (int64_t steps = count == 1 ? missing : 0; steps <= most; steps++)
        if (try_preimages(search, covered, count - 1, missing - steps * digit.stride.value,
                          index + (Wide)steps * digit.weight.value))
            return true;
    return false;
}

static bool extend_right(Search *search, int64_t covered) {
    return covered == search->size ||
           (search->count < search->most_modes && try_preimages(search, covered, search->digits.count, covered, 0));
}

bool search_right_inverse(Algebra *algebra, Digits digits, int64_t size, Modes *inverse) {
    Search search = {.effort = {algebra, "right inverse", 0}, .digits = digits, .size = size};
    for (search.most_modes = 1; size >> search.most_modes; search.most_modes++)
        if (extend_right(&search, 1)) {
            *inverse = found_modes(&search);
            return true;
        }
    return false;
}

typedef struct Pair {
    int64_t value, index;
} Pair;

static int compare_values(const void *a, const void *b) {
    int64_t x = ((const Pair *)a)->value, y = ((const Pair *)b)->value;
    return (x > y) - (x < y);
}

/* What the later modes must do if `mode` comes first. Returns how many pairs that is, or 0 if nothing can do it. */
static size_t peel(Search *search, const Pair *pairs, size_t count, Guess mode, Pair *rest) {
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        effort_spend(&search->effort, 1);
        Wide index = pairs[i].index - (Wide)(pairs[i].value % mode.extent) * mode.stride;
        int64_t value = pairs[i].value / mode.extent;
        bool is_repeat = kept && rest[kept - 1].value == value;
        if (index < 0 || (is_repeat && rest[kept - 1].index != index))
            return 0;
        if (!is_repeat)
            rest[kept++] = (Pair){value, (int64_t)index};
    }
    return kept;
}

/* The strides worth trying for a first mode: two values that differ only in that mode leave just one. */
static void stride_range(Search *search, const Pair *pairs, size_t count, int64_t extent, int64_t range[2]) {
    int64_t most = -1;
    for (size_t i = 1; i < count; i++) {
        effort_spend(&search->effort, 1);
        int64_t digit = pairs[i].value % extent, apart = pairs[i].value - pairs[i - 1].value;
        if (apart <= digit) {
            range[0] = range[1] = MAX((pairs[i].index - pairs[i - 1].index) / apart, 0);
            return;
        }
        if (digit && (most < 0 || pairs[i].index / digit < most))
            most = pairs[i].index / digit;
    }
    range[0] = 0;
    range[1] = MAX(most, 0);
}

static bool is_prime(Search *search, int64_t number) {
    for (int64_t factor = 2; factor * factor <= number; factor++) {
        effort_spend(&search->effort, 1);
        if (number % factor == 0)
            return false;
    }
    return true;
}

/* The pairs are in order of value, from (0, 0). Any mode splits into ones of prime extent, so only those are tried. */
static bool extend_left(Search *search, size_t count) {
    if (count == 1)
        return true;
    const Pair *pairs = search->pairs[search->count];
    Guess *mode = &search->modes[search->count++];
    Pair **rest = &search->pairs[search->count];
    if (!*rest)
        *rest = NEW_ARRAY(search->effort.algebra->unit, Pair, (size_t)search->size);
    for (int64_t extent = 2, largest = pairs[count - 1].value; extent - 1 <= largest; extent++) {
        if (extent <= largest && !is_prime(search, extent))
            continue;
        int64_t range[2];
        stride_range(search, pairs, count, extent, range);
        for (int64_t stride = range[1]; stride >= range[0]; stride--) {
            *mode = (Guess){extent, stride};
            size_t left = peel(search, pairs, count, *mode, *rest);
            if (left && extend_left(search, left))
                return true;
        }
    }
    search->count--;
    return false;
}

bool search_left_inverse(Algebra *algebra, Digits digits, Modes *inverse) {
    enum { STEPS_TO_SORT_A_PAIR = 128 };
    Search search = {.effort = {algebra, "left inverse", 0}, .size = STEPS_TO_SORT_A_PAIR};
    for (uint32_t i = 0; i < digits.count; i++)
        search.size = int_mul(algebra, int_constant(search.size), digits.items[i].extent).value;
    effort_spend(&search.effort, search.size);
    search.size /= STEPS_TO_SORT_A_PAIR;

    Pair *pairs = search.pairs[0] = NEW_ARRAY(algebra->unit, Pair, (size_t)search.size);
    size_t count = 1;
    for (const Digit *digit = digits.items; digit < digits.items + digits.count; digit++)
        for (size_t block = count, end = count * (size_t)digit->extent.value; count < end; count++)
            pairs[count] = (Pair){int_add(algebra, int_constant(pairs[count - block].value), digit->stride).value,
                                  int_add(algebra, int_constant(pairs[count - block].index), digit->weight).value};
    qsort(pairs, count, sizeof *pairs, compare_values);
    for (size_t i = 1; i < count; i++)
        if (pairs[i].value == pairs[i - 1].value)
            return false;
    if (!extend_left(&search, count))
        return false;
    *inverse = found_modes(&search);
    return true;
}
