// Device arrays and stored columns that grow with the groups.
#ifndef KEYSEAT_PLUGINS_CUDA_GROUP_GROWTH_CUH_
#define KEYSEAT_PLUGINS_CUDA_GROUP_GROWTH_CUH_

#include <algorithm>
#include <cstdint>
#include <utility>

#include "plugins/cuda/common/stored_column.cuh"

namespace keyseat::cuda {

// Gives the array at least n elements, of which the added ones are zeros. A failure changes
// nothing.
template <class T>
void Extend(const kst_context& context, DeviceArray<T>& array, uint64_t n) {
  const uint64_t size = array.size();
  if (n <= size) return;
  DeviceArray<T> grown(context, std::max(n, size + (size / 2)));
  CopyBytes(context, grown.data(), array.data(), size * sizeof(T));
  FillBytes(context, grown.data() + size, 0, (grown.size() - size) * sizeof(T));
  array = std::move(grown);
}

inline void AppendBytes(const kst_context& context, const DeviceArray<uint64_t>& part,
                        uint64_t size, uint64_t size_before, DeviceArray<uint64_t>& all) {
  Extend(context, all, CeilDiv(size_before + size, sizeof(uint64_t)));
  CopyBytes(context, As<uint8_t>(all) + size_before, part.data(), size);
}

// Puts the n rows of `part` after the `n_before` rows of `all`.
inline void AppendColumn(const kst_context& context, const kst_type& type, const StoredColumn& part,
                         uint32_t n, uint32_t n_before, StoredColumn& all) {
  const uint64_t n_after = uint64_t{n_before} + n;
  if (type.id == KST_TYPE_NULL) return;
  Extend(context, all.validity, CeilDiv(n_after, 32));
  Launch(context, CeilDiv(n, 32), AppendBits, part.validity.data(), n, n_before,
         all.validity.data());
  all.fields.resize(type.n_children);
  for (size_t f = 0; f < type.n_children; ++f) {
    AppendColumn(context, *type.children[f], part.fields[f], n, n_before, all.fields[f]);
  }
  if (IsBytes(type)) {
    Extend(context, all.values, n_after + 1);
    Launch(context, n, AppendShifted<uint64_t>, part.values.data() + 1, n, all.n_data_bytes,
           all.values.data() + n_before + 1);
    AppendBytes(context, part.data, part.n_data_bytes, all.n_data_bytes, all.data);
    all.n_data_bytes += part.n_data_bytes;
  } else if (type.id == KST_TYPE_BOOL) {
    Extend(context, all.values, CeilDiv(n_after, 64));
    Launch(context, CeilDiv(n, 32), AppendBits, As<uint32_t>(part.values), n, n_before,
           As<uint32_t>(all.values));
  } else {
    const uint64_t width = type.width;
    AppendBytes(context, part.values, n * width, n_before * width, all.values);
  }
}

}  // namespace keyseat::cuda

#endif  // KEYSEAT_PLUGINS_CUDA_GROUP_GROWTH_CUH_
