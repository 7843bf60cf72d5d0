// What activations and softmax do to each element.
#pragma once

#include "bitspike/core/rules/exp.h"
#include "bitspike/core/rules/levels.h"

BS_RULES_BEGIN

enum ActivationKind {
  activation_relu,
  activation_relu_of_level,  // the float only carries the level's bits
  activation_leaky_relu,
  activation_clip,
  activation_sigmoid,
  activation_tanh,
  activation_kinds
};

BS_RULE float clip_real(float x, float low, float high) {
  const float raised = x < low ? low : x;
  return canonical(raised > high ? high : raised);
}

// A leaky ReLU's slope is `first`. A clip is from `first` to `second`.
BS_RULE float activate(int kind, float x, float first, float second) {
  if (kind == activation_relu) return relu_real(x);
  if (kind == activation_relu_of_level) return BS_FLOAT_OF_BITS(relu_level((i32)BS_BITS_OF(x)));
  if (kind == activation_leaky_relu) return canonical(x * (x < 0.0F ? first : 1.0F));
  if (kind == activation_clip) return clip_real(x, first, second);
  return kind == activation_sigmoid ? sigmoid_real(x) : tanh_real(x);
}

// `shifted` is an element less the largest of its row, and `total` the sum of exp over those.
BS_RULE float softmax_real(float shifted, float total, int logarithm) {
  return canonical(logarithm ? shifted - log_real(total) : exp_real(shifted) / total);
}

BS_RULES_END
