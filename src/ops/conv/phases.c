/* phases.c: cuts a strided data gradient into phases, so that it multiplies no inserted zeros. Along an axis, phase i
 * has the pixels i, i + stride, and so on of x. */
#include "ops/conv/conv.h"
#include <stdlib.h>

/* Reverses the taps if they meet the pixels backwards. Taps that slide need that order. */
static PhaseAxis with_rising_taps(PhaseAxis axis) {
    if (axis.read.tap_step < 0 && axis.taps) {
        axis.read.first += (axis.taps - 1) * axis.read.tap_step;
        axis.read.tap_step = -axis.read.tap_step;
        axis.filter_first += (axis.taps - 1) * axis.filter_step;
        axis.filter_step = -axis.filter_step;
    }
    return axis;
}

void whole_phase(const Conv *conv, PhaseAxis axes[MOST_AXES]) {
    for (int i = 0; i < MOST_AXES; i++) {
        const Axis *axis = &conv->axes[i];
        axes[i] = (PhaseAxis){.pixels = is_data_gradient(conv) ? axis->input : axis->output,
                              .taps = axis->filter,
                              .read = {.first = axis->first,
                                       .pixel_step = axis->stride,
                                       .tap_step = axis->dilation,
                                       .extent = axis->input},
                              .filter_step = 1,
                              .written_step = 1};
        if (is_forward(conv))
            axes[i] = with_rising_taps(axes[i]);
    }
}

/* The taps that reach a phase's pixels from y are a period apart. */
PhaseAxis phase_along(const Axis *axis, int64_t phase) {
    int64_t period = axis->stride / (int64_t)gcd((uint64_t)axis->stride, (uint64_t)llabs(axis->dilation));
    int64_t end = MIN(period, axis->filter);
    int64_t first_tap = 0;
    while (first_tap < end && (phase - axis->first - first_tap * axis->dilation) % axis->stride)
        first_tap++;
    int64_t first_read = (phase - axis->first - first_tap * axis->dilation) / axis->stride;
    PhaseAxis along = {.pixels = ceil_div(axis->input - phase, axis->stride),
                       .taps = first_tap < end ? ceil_div(axis->filter - first_tap, period) : 0,
                       .read = {.first = first_read, .pixel_step = 1, .tap_step = 1, .extent = axis->output},
                       .filter_first = first_tap,
                       .filter_step = 1,
                       .written_first = phase,
                       .written_step = axis->stride};
    if (along.taps > 1) {
        along.read.tap_step = -axis->dilation * period / axis->stride;
        along.filter_step = period;
    }
    return with_rising_taps(along);
}

typedef struct {
    const Launcher *launcher;
    const Family *const *families;
    const Conv *conv;
    bool is_filled;            /* all of x has had the epilogue already */
    size_t kept_workspace;     /* the bytes that were in use before the first phase */
    PhaseAxis axes[MOST_AXES]; /* of the current phase */
} Phases;

/* Fills the phases from `first` to before `end` of one axis, which have no taps, with all the pixels of the faster
 * axes. They make one run of pixels in each stride, so it takes a launch for each phase or for each run, whichever are
 * fewer. */
static dirk_status fill_phases(Phases *phases, int along, int64_t first, int64_t end) {
    const Conv *conv = phases->conv;
    const Axis *axis = &conv->axes[along];
    if (phases->is_filled)
        return DIRK_OK;
    for (int i = 0; i < along; i++)
        phases->axes[i] = (PhaseAxis){.pixels = conv->axes[i].input, .written_step = 1};
    int64_t count = end - first;
    if (count <= ceil_div(axis->input - first, axis->stride)) {
        for (int64_t phase = first; phase < end; phase++) {
            phases->axes[along] = phase_along(axis, phase);
            TRY(conv_fill(phases->launcher, conv, phases->axes));
        }
        return DIRK_OK;
    }
    for (int64_t run = first; run < axis->input; run += axis->stride) {
        phases->axes[along] =
            (PhaseAxis){.pixels = MIN(count, axis->input - run), .written_first = run, .written_step = 1};
        TRY(conv_fill(phases->launcher, conv, phases->axes));
    }
    return DIRK_OK;
}

/* Goes through the phases of the fastest `axes_left` axes. The slower ones are already in phases->axes. */
static dirk_status each_phase(Phases *phases, int axes_left) {
    if (!axes_left) {
        phases->launcher->workspace->used = phases->kept_workspace; /* the phases run in turn, so they share the rest */
        return launch_first_accepting(phases->launcher, phases->families, &(Phase){phases->conv, phases->axes});
    }
    int along = axes_left - 1;
    const Axis *axis = &phases->conv->axes[along];
    int64_t count = MIN(axis->stride, axis->input);
    int64_t first_unwritten = 0;
    for (int64_t phase = 0; phase < count; phase++) {
        const PhaseAxis next = phase_along(axis, phase);
        if (!next.taps)
            continue;
        TRY(fill_phases(phases, along, first_unwritten, phase));
        phases->axes[along] = next;
        TRY(each_phase(phases, along));
        first_unwritten = phase + 1;
    }
    return fill_phases(phases, along, first_unwritten, count);
}

/* If the taps reach few of x's pixels, one pass over all of them is faster than several over the others. But the
 * epilogue must not read what that pass overwrites. */
static bool fills_everything(const Conv *conv) {
    enum { FEW = 4 };
    int64_t reached = 1, phases = 1;
    for (const Axis *axis = conv->axes; axis < conv->axes + MOST_AXES; axis++) {
        phases *= MIN(axis->stride, axis->input);
        reached *= MIN(MIN(axis->stride, axis->input), axis->filter);
    }
    return is_data_gradient(conv) && FEW * reached <= phases && !conv->whole.c.type && !conv->whole.residual.type &&
           !conv->whole.function;
}

dirk_status launch_phases(const Launcher *launcher, const Family *const *families, const Conv *conv) {
    Phases phases = {
        .launcher = launcher, .families = families, .conv = conv, .kept_workspace = launcher->workspace->used};
    whole_phase(conv, phases.axes);
    phases.is_filled = fills_everything(conv);
    if (phases.is_filled)
        TRY(conv_fill(launcher, conv, phases.axes));
    return each_phase(&phases, is_data_gradient(conv) ? conv->rank : 0);
}
