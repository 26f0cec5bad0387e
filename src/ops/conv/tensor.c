/* tensor.c: the shapes of a convolution's tensors, and views of a whole tensor. */
#include "ops/conv/conv.h"
#include <stdlib.h>
#include <string.h>

Shape shape_of(const Conv *conv, const Tensor *tensor) {
    const Axis *axes = conv->axes;
    int64_t filters = conv->groups * conv->k;
    if (tensor == &conv->x)
        return (Shape){conv->n, {axes[0].input, axes[1].input, axes[2].input}, conv->groups * conv->c};
    if (tensor == &conv->w)
        return (Shape){filters, {axes[0].filter, axes[1].filter, axes[2].filter}, conv->c};
    return (Shape){conv->n, {axes[0].output, axes[1].output, axes[2].output}, filters >> is_gated(&conv->whole)};
}

bool shape_is_empty(const Shape *shape) {
    return !shape->outer || !shape->axes[0] || !shape->axes[1] || !shape->axes[2] || !shape->channels;
}

Tensor packed_tensor(dirk_type type, DeviceAddress data, const Shape *shape, int64_t pitch) {
    Tensor tensor = {.type = type, .data = data, .outer_stride = pitch, .channel_stride = 1};
    for (int i = 0; i < MOST_AXES; i++) {
        tensor.strides[i] = tensor.outer_stride;
        tensor.outer_stride *= shape->axes[i];
    }
    return tensor;
}

Tensor filters_last_tensor(dirk_type type, DeviceAddress data, const Shape *shape, int64_t pitch) {
    Tensor tensor = packed_tensor(type, data, shape, pitch);
    tensor.outer_stride = 1;
    tensor.channel_stride = 0;
    return tensor;
}

Index channels_index(const Tensor *tensor, int64_t channels) {
    Index index = {0};
    if (tensor->is_interleaved)
        index_add(&index, channel_block(tensor), 1);
    index_add(&index, channels / channel_block(tensor), tensor->channel_stride);
    return index;
}

View pixels_view(const Conv *conv, const Tensor *tensor, const Shape *shape) {
    View view = {.inner = channels_index(tensor, shape->channels)};
    for (int i = 0; i < conv->rank; i++)
        index_add(&view.outer, shape->axes[i], tensor->strides[i]);
    index_add(&view.outer, shape->outer, tensor->outer_stride);
    return view;
}

bool has_taps_first(const Conv *conv) {
    const Tensor *w = &conv->w;
    int64_t longest_tap_stride = MAX(w->strides[0], MAX(w->strides[1], w->strides[2]));
    return !w->is_interleaved && !conv->x.is_interleaved && !conv->y.is_interleaved && !conv->source.is_interleaved &&
           element_bits(conv->whole.a.type) >= 8 && w->outer_stride != 1 && longest_tap_stride &&
           longest_tap_stride < w->channel_stride;
}

View filters_view(const Conv *conv, const Tensor *tensor, const Shape *shape, bool taps_first) {
    View view = {.inner = channels_index(tensor, shape->channels)};
    for (int i = 0; i < conv->rank; i++)
        index_add(&view.inner, shape->axes[i], tensor->strides[i]);
    index_add(&view.outer, shape->outer, tensor->outer_stride);
    if (taps_first)
        put_taps_first(&view);
    return view;
}

View patches_view(const Conv *conv, const Tensor *tensor, bool taps_first) {
    View view = {.inner = channels_index(tensor, conv->c), .rank = conv->rank};
    for (int i = 0; i < conv->rank; i++) {
        const Axis *axis = &conv->axes[i];
        view.bounds[i] = (Bound){axis->first, axis->stride, axis->dilation, axis->input};
        view.first += axis->first * tensor->strides[i];
        index_add(&view.outer, axis->output, axis->stride * tensor->strides[i]);
        index_add(&view.inner, axis->filter, axis->dilation * tensor->strides[i]);
    }
    index_add(&view.outer, conv->n, tensor->outer_stride);
    if (taps_first)
        put_taps_first(&view);
    return view;
}

void put_taps_first(View *view) {
    Index *inner = &view->inner;
    const Digit channels = inner->digits[0];
    memmove(inner->digits, inner->digits + 1, (size_t)(inner->count - 1) * sizeof channels);
    inner->digits[inner->count - 1] = channels;
    view->has_taps_first = view->rank > 0;
}

bool has_separate_patches(const Conv *conv) {
    for (const Axis *axis = conv->axes; axis < conv->axes + MOST_AXES; axis++)
        if (axis->output > 1 && axis->stride <= (axis->filter - 1) * llabs(axis->dilation))
            return false;
    return filter_taps(conv) > 1;
}
