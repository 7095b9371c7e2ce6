// A table's private hash of one string at a time, which is cheaper than keyseat1.
#ifndef KEYSEAT_INTERNAL_BYTES_HASH_HPP_
#define KEYSEAT_INTERNAL_BYTES_HASH_HPP_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "keyseat/kernel/column.hpp"
#include "keyseat/kernel/hash.hpp"

namespace keyseat {

inline uint64_t FoldProduct(uint64_t a, uint64_t b) {
  return (a * b) ^ static_cast<uint64_t>((Uint128{a} * b) >> 64);
}

// Mixes the bytes into `hash`. The reads overlap, so that there is no branch on a size from 8
// to 32.
inline uint64_t AbsorbBytes(std::string_view value, uint64_t hash, uint64_t seed) {
  const size_t size = value.size();
  hash = FoldProduct(hash ^ size, kWordSeed);
  if (size < 8) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(value.data());
    return size == 0 ? hash : FoldProduct(hash ^ hash_internal::ReadShort(bytes, size), kWordSeed);
  }
  const auto read = [&](size_t at) {
    return Load<uint64_t>(value.data() + std::min(at, size - 8));
  };
  for (size_t at = 0; at < size; at += 32) {
    hash = FoldProduct(read(at) ^ seed, read(at + 8) ^ hash) +
           FoldProduct(read(at + 16) + seed, read(at + 24) ^ hash ^ kBytesKey0);
  }
  return hash;
}

}  // namespace keyseat

#endif  // KEYSEAT_INTERNAL_BYTES_HASH_HPP_
