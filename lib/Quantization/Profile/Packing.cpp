#include "Packing.h"

#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/EndianStream.h"
#include "llvm/Support/LEB128.h"

#include <bit>

namespace ingot {
namespace {

using Cursor = llvm::DataExtractor::Cursor;

constexpr size_t sumByteCount = sizeof(ExactSum::words);

uint8_t getByte(const ExactSum &sum, size_t index) {
  return sum.words[index / 8] >> (8 * (index % 8));
}

/// A sum of floats has few significant bytes. Only those are stored, after their offset and count.
void writeSum(raw_ostream &out, const ExactSum &sum) {
  const uint8_t signByte = sum.isNegative() ? 0xFF : 0;
  size_t begin = 0, end = sumByteCount;
  while (begin < end && getByte(sum, begin) == 0)
    ++begin;
  while (end > begin + 1 && getByte(sum, end - 1) == signByte &&
         (getByte(sum, end - 2) & 0x80) == (signByte & 0x80))
    --end;
  out << static_cast<char>(begin) << static_cast<char>(end - begin);
  for (size_t index = begin; index < end; ++index)
    out << static_cast<char>(getByte(sum, index));
}

ExactSum readSum(llvm::DataExtractor data, Cursor &cursor, int formatVersion) {
  size_t begin = data.getU8(cursor), count = 0;
  if (formatVersion == 1) {
    // One byte holds both numbers, and the sum has 56 fractional bits.
    count = (begin & 15) + 1;
    begin = (begin >> 4) + (ExactSum::fractionBits - 56) / 8;
  } else {
    count = data.getU8(cursor);
  }
  const StringRef bytes = data.getBytes(cursor, count);
  const uint8_t signByte = !bytes.empty() && (bytes.back() & 0x80) ? 0xFF : 0;
  ExactSum sum;
  for (size_t index = begin; index < sumByteCount; ++index) {
    const uint8_t byte = index - begin < bytes.size() ? bytes[index - begin] : signByte;
    sum.words[index / 8] |= uint64_t{byte} << (8 * (index % 8));
  }
  return sum;
}

std::vector<uint8_t> serializeToBytes(function_ref<void(raw_ostream &)> write) {
  SmallVector<char, 0> bytes;
  llvm::raw_svector_ostream out(bytes);
  write(out);
  return {bytes.begin(), bytes.end()};
}

/// Calls `readRecord`, which returns whether the record is valid, until the bytes run out.
bool readAll(ArrayRef<uint8_t> bytes,
             function_ref<bool(const llvm::DataExtractor &, Cursor &)> readRecord) {
  const llvm::DataExtractor data(bytes, true, 8);
  Cursor cursor(0);
  bool valid = true;
  while (valid && cursor && !data.eof(cursor))
    valid = readRecord(data, cursor);
  return !llvm::errorToBool(cursor.takeError()) && valid;
}

} // namespace

std::vector<uint8_t> packChannels(ArrayRef<ChannelStatistics> channels) {
  return serializeToBytes([&](raw_ostream &out) {
    for (const ChannelStatistics &channel : channels) {
      for (float end : {channel.range.min, channel.range.max})
        llvm::support::endian::write(out, end, llvm::endianness::little);
      writeSum(out, channel.sum);
      writeSum(out, channel.sumOfSquares);
    }
  });
}

std::vector<uint8_t> packHistogram(const Histogram &histogram) {
  return serializeToBytes([&](raw_ostream &out) {
    int32_t previous = 0;
    for (auto [bin, count] : histogram.counts) {
      llvm::encodeSLEB128(bin - std::exchange(previous, bin), out);
      llvm::encodeULEB128(count, out);
    }
  });
}

std::optional<std::vector<ChannelStatistics>> unpackChannels(ArrayRef<uint8_t> bytes,
                                                             int formatVersion) {
  std::vector<ChannelStatistics> channels;
  bool valid = readAll(bytes, [&](const llvm::DataExtractor &data, Cursor &cursor) {
    ChannelStatistics &channel = channels.emplace_back();
    for (float *end : {&channel.range.min, &channel.range.max})
      *end = std::bit_cast<float>(data.getU32(cursor));
    channel.sum = readSum(data, cursor, formatVersion);
    channel.sumOfSquares = readSum(data, cursor, formatVersion);
    return channel.range.min <= channel.range.max && !channel.sumOfSquares.isNegative();
  });
  return valid && !channels.empty() ? std::optional(std::move(channels)) : std::nullopt;
}

std::optional<Histogram> unpackHistogram(ArrayRef<uint8_t> bytes) {
  Histogram histogram;
  int64_t bin = 0;
  bool valid = readAll(bytes, [&](const llvm::DataExtractor &data, Cursor &cursor) {
    bin += std::clamp<int64_t>(data.getSLEB128(cursor), INT32_MIN, INT32_MAX);
    const bool ascends = histogram.counts.empty() || bin > histogram.counts.back().first;
    histogram.counts.emplace_back(bin, data.getULEB128(cursor));
    return ascends && std::abs(bin) <= Histogram::lastBin;
  });
  return valid ? std::optional(std::move(histogram)) : std::nullopt;
}

} // namespace ingot
