// Reads the arguments and the partial states of aggregates. The width is a value and not a template
// argument: all threads take the same branch, and each function is compiled once.
#ifndef KEYSEAT_PLUGINS_CUDA_GROUP_ARGUMENTS_CUH_
#define KEYSEAT_PLUGINS_CUDA_GROUP_ARGUMENTS_CUH_

#include <cmath>
#include <cstdint>

#include "keyseat/cuda/column.cuh"
#include "keyseat/cuda/warp.cuh"
#include "plugins/cuda/common/numbers.cuh"

namespace keyseat::cuda {

__device__ inline Word64 SignFill(Word64 word) {
  return static_cast<Word64>(static_cast<int64_t>(word) >> 63);
}

// A two's complement number of several words, least significant first. The result is exact below
// 2^53, and within a few roundings beyond.
__device__ inline double WordsToDouble(const Word64* words, uint32_t n) {
  const Word64 sign = SignFill(words[n - 1]);
  double inverted = 0;
#pragma unroll 1
  while (n-- != 0) inverted = (inverted * 0x1p64) + static_cast<double>(words[n] ^ sign);
  return sign == 0 ? inverted : -(inverted + 1);
}

// The stored number that stands for 1.
inline double UnitOf(const kst_type& type) { return std::pow(10.0, type.scale); }

// A column of values of 1, 2 or 4 bytes, or of whole words. Its reader must outlive the launch.
struct FixedValues {
  static FixedValues Of(ColumnReader& column) {
    const kst_type& type = column.type();
    const auto width = static_cast<uint32_t>(type.width);
    const void* values = column.column().values;
    if (width == 2) values = column.values<uint16_t>();
    if (width == 4) values = column.values<uint32_t>();
    if (width >= 8) values = column.values<Word64>(width / 8);
    return {values, column.positions(), width, type.id != KST_TYPE_UINT};
  }

  __device__ const Word64* WordsAt(int64_t position) const {
    return static_cast<const Word64*>(values) + (position * (width / 8));
  }

  // The first word of an integer, or the bits of a float with its sign extended.
  __device__ Word64 WordAt(int64_t position) const {
    if (width >= 8) return *WordsAt(position);
    const Word64 bits = width == 4   ? static_cast<const uint32_t*>(values)[position]
                        : width == 2 ? static_cast<const uint16_t*>(values)[position]
                                     : static_cast<const uint8_t*>(values)[position];
    const Word64 sign_bit = is_signed ? Word64{1} << ((8 * width) - 1) : 0;
    return (bits ^ sign_bit) - sign_bit;
  }

  __device__ double FloatAt(int64_t position) const {
    if (width == 8) return static_cast<const double*>(values)[position];
    if (width == 4) return static_cast<const float*>(values)[position];
    return ToDouble(static_cast<const Half*>(values)[position]);
  }

  __device__ double IntegerAsDouble(int64_t position) const {
    if (width > 8) return WordsToDouble(WordsAt(position), width / 8);
    const Word64 word = WordAt(position);
    return is_signed ? static_cast<double>(static_cast<int64_t>(word)) : static_cast<double>(word);
  }

  const void* values;
  Positions positions;
  uint32_t width;
  bool is_signed;
};

// A column of 8-byte values that is a partial state, or a field of one.
template <class T>
struct PartialField {
  static PartialField Of(ColumnReader& column) { return {column.values<T>(), column.positions()}; }

  // A null is an empty state's zero.
  __device__ T operator[](uint32_t i) const {
    const int64_t position = positions(i);
    return position < 0 ? 0 : values[position];
  }

  const T* values;
  Positions positions;
};

}  // namespace keyseat::cuda

#endif  // KEYSEAT_PLUGINS_CUDA_GROUP_ARGUMENTS_CUH_
