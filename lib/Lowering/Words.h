// Adjacent narrow elements can move as 32-bit words.
#pragma once

#include "ingot/IR/BufferView.h"

namespace ingot {

constexpr int64_t wordBytes = 4;

/// Whether the last axis consists of aligned words. I/O buffers are only as aligned as their
/// elements.
bool consistsOfWords(const BufferView &view);
BufferView reinterpretAsWords(BufferView view);

} // namespace ingot
