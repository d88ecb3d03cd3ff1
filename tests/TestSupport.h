// Helpers that every unit test shares.
#pragma once

#include "ingot/Support/Tensor.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace ingot::test {

/// The message of a failure, or "" for success.
inline std::string getErrorMessage(Error error) { return llvm::toString(std::move(error)); }
template <typename T> std::string getErrorMessage(Expected<T> value) {
  return getErrorMessage(value.takeError());
}

/// The value, or an exception that fails the test with the error's message.
template <typename T> T unwrapOrFail(Expected<T> value) {
  if (!value)
    throw std::runtime_error(getErrorMessage(value.takeError()));
  return std::move(*value);
}

/// Floats are standard normal, and integers uniform over their whole range.
inline Tensor makeRandomTensor(const TensorType &type, std::mt19937_64 &random) {
  Tensor tensor(type);
  std::normal_distribution<double> normal;
  for (int64_t i = 0, size = tensor.size(); i < size; ++i)
    tensor.set(i, isFloat(type.elem)
                      ? Scalar(type.elem, normal(random))
                      : Scalar(type.elem, random() >> (isInteger(type.elem) ? 0 : 63)));
  return tensor;
}

/// The ratio of signal to error in decibels; infinite for equal tensors.
inline double computeSqnr(const Tensor &expected, const Tensor &actual) {
  double signal = 0, noise = 0;
  for (auto [expectedValue, actualValue] :
       llvm::zip_equal(expected.toDoubles(), actual.toDoubles())) {
    if (expectedValue == actualValue && std::isinf(expectedValue))
      continue;
    signal += expectedValue * expectedValue;
    noise += (expectedValue - actualValue) * (expectedValue - actualValue);
  }
  return noise == 0 ? HUGE_VAL : 10 * std::log10(signal / noise);
}

} // namespace ingot::test
