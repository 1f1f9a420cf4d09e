"""A batch's gradients, worked out by hand: automatic ones pass over the batch far more often.

The network is Keras's Dense(relu), BatchNormalization, ..., Dense. Its parameters are a list: the first layer's
weights and bias, then for each hidden layer the normalisation's scale and offset and the next layer's weights and bias.

Each layer here gives its sums and a function that goes back: from the loss's slopes in those sums, to the gradients.
"""

from collections.abc import Callable
from typing import Any

from premia_models.networks.library import tf

Tensor = Any
Batch = dict[str, Tensor]

NORMALISATION_EPSILON = 1e-3


def gradients(parameters: list[Tensor], batch: Batch) -> tuple[list[Tensor], list[Tensor]]:
    """Those of the mean squared error, and each hidden layer's mean and variance.

    The batch's `characteristics` are groups × stocks × P, and `state` has one row a group. `target` has one value a
    row, as has `weight` if it is there. `dummy` stacks the rows' industries, the order that sorts them, and the sorted
    ones. With `portfolios`, one row a group, it is an autoencoder: the last parameter turns them into factors, and the
    network gives the loadings on those. With `input_mean` and `input_scale`, the predictors are standardised.
    """
    share = 1 / tf.cast(tf.size(batch["target"]), tf.float32)
    sums, back_to_first = _first_layer(parameters[0], parameters[1], batch)
    statistics, ways_back = [], []
    for first in range(2, len(parameters) - 1, 4):
        sums, moments, back = _hidden_layer(parameters[first : first + 4], tf.nn.relu(sums), share)
        statistics += moments
        ways_back.append(back)

    def slopes_of(outputs: Tensor) -> Tensor:
        slopes = (tf.reshape(outputs, [-1]) - batch["target"]) * (2 * share)
        return (slopes * batch["weight"] if "weight" in batch else slopes)[:, None]

    if "portfolios" in batch:
        slopes, found = _through_factors(parameters[-1], sums, batch, slopes_of)
    else:
        slopes, found = slopes_of(sums), []
    for back in reversed(ways_back):
        slopes, earlier = back(slopes)
        found = earlier + found
    return back_to_first(slopes) + found, statistics


def _first_layer(weights: Tensor, bias: Tensor, batch: Batch) -> tuple[Tensor, Callable[[Tensor], list[Tensor]]]:
    """Z W = C (Σ_m x_m W_m): a group's state goes into the weights once, not into every row."""
    characteristics, state, units = batch["characteristics"], batch["state"], tf.size(bias)
    (groups, _, width), states = tf.unstack(tf.shape(characteristics)), tf.shape(state)[1]
    if "input_scale" in batch:
        weights = batch["input_scale"][:, None] * weights
        bias -= tf.reshape(batch["input_mean"][None] @ weights, [-1])
    interactions, dummies = tf.split(weights, [states * width, -1])
    by_group = tf.reshape(state @ tf.reshape(interactions, [states, -1]), [groups, width, units])
    sums = tf.reshape(characteristics @ by_group, [-1, units])

    def back(slopes: Tensor) -> list[Tensor]:
        of_groups = tf.matmul(characteristics, tf.reshape(slopes, [groups, -1, units]), transpose_a=True)
        of_weights = tf.reshape(tf.matmul(state, tf.reshape(of_groups, [groups, -1]), transpose_a=True), [-1, units])
        if "dummy" in batch:
            # Summed in the industries' order. Unsorted sums, which are tf.gather's own gradient, vary on a GPU.
            slopes = tf.sparse.segment_sum(slopes, order, in_order, tf.shape(dummies)[0] + 1)
            of_weights = tf.concat([of_weights, slopes[:-1]], 0)
        of_bias = tf.reduce_sum(slopes, 0)
        if "input_scale" in batch:
            of_weights = batch["input_scale"][:, None] * (of_weights - batch["input_mean"][:, None] * of_bias)
        return [of_weights, of_bias]

    if "dummy" in batch:
        dummy, order, in_order = tf.unstack(batch["dummy"], 3)
        return sums + tf.gather(tf.pad(dummies, [[0, 1], [0, 0]]) + bias, dummy), back
    return tf.nn.bias_add(sums, bias), back


def _hidden_layer(
    parameters: list[Tensor], active: Tensor, share: Tensor
) -> tuple[Tensor, list[Tensor], Callable[[Tensor], tuple[Tensor, list[Tensor]]]]:
    """Normalises the small weight matrix instead of the large batch. `share` is one over the batch's rows."""
    scale, offset, weights, bias = parameters
    mean = tf.reduce_mean(active, 0, keepdims=True)
    # The norm takes one pass over the batch, and a mean of squares two.
    variance = tf.nn.relu(share * tf.square(tf.math.reduce_euclidean_norm(active, 0)) - tf.square(mean))
    inverse_deviation = tf.math.rsqrt(variance + NORMALISATION_EPSILON)
    stretch = scale * inverse_deviation
    stretches = tf.reshape(stretch, [-1, 1])
    folded = stretches * weights
    sums = tf.nn.bias_add(active @ folded, tf.reshape((offset - mean * stretch) @ weights, [-1]) + bias)

    def back(slopes: Tensor) -> tuple[Tensor, list[Tensor]]:
        of_bias = tf.reduce_sum(slopes, 0)
        centred = tf.matmul(active, slopes, transpose_a=True) - tf.reshape(mean, [-1, 1]) * of_bias
        of_scale = tf.reduce_sum(weights * centred, 1) * inverse_deviation
        of_offset = tf.reduce_sum(weights * of_bias, 1)
        of_weights = stretches * centred + tf.reshape(offset, [-1, 1]) * of_bias
        # Every row also moves the batch's variance and its mean.
        by_variance = stretch * inverse_deviation * of_scale * -share
        by_mean = tf.reshape(stretch * of_offset * -share - mean * by_variance, [-1])
        of_active = tf.nn.bias_add(tf.matmul(slopes, folded, transpose_b=True), by_mean) + active * by_variance
        return tf.raw_ops.ReluGrad(gradients=of_active, features=active), [of_scale, of_offset, of_weights, of_bias]

    return sums, [mean, variance], back


def _through_factors(
    encoder: Tensor, loadings: Tensor, batch: Batch, slopes_of: Callable[[Tensor], Tensor]
) -> tuple[Tensor, list[Tensor]]:
    """The loss's slopes in the loadings, and the encoder's gradient."""
    factors = batch["portfolios"] @ encoder
    groups, count = tf.unstack(tf.shape(factors))
    loadings = tf.reshape(loadings, [groups, -1, count])
    slopes = tf.reshape(slopes_of(loadings @ factors[:, :, None]), [groups, -1, 1])
    of_factors = tf.reshape(tf.matmul(slopes, loadings, transpose_a=True), [groups, count])
    of_encoder = tf.matmul(batch["portfolios"], of_factors, transpose_a=True)
    return tf.reshape(slopes @ factors[:, None], [-1, count]), [of_encoder]
