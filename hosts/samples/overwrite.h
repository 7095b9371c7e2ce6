// Shows a kernel that keeps a pointer into a batch instead of a copy.
#ifndef KEYSEAT_HOSTS_SAMPLES_OVERWRITE_H_
#define KEYSEAT_HOSTS_SAMPLES_OVERWRITE_H_

#include <algorithm>
#include <span>
#include <vector>

#include "hosts/samples/arena.h"

namespace keyseat::samples {

// Each zeroes every buffer of columns that MakeColumn built.
inline void Overwrite(std::span<const kst_column> columns) {
  for (const kst_column& column : columns) {
    std::vector<const void*> buffers = {column.validity, column.values, column.data};
    buffers.insert(buffers.end(), column.view_buffers, column.view_buffers + column.n_view_buffers);
    for (const void* address : buffers) {
      if (const auto buffer = FindBuffer(address)) std::ranges::fill(buffer->bytes, 0);
    }
    Overwrite({column.children, column.n_children});
  }
}
inline void Overwrite(const kst_batch& batch) { Overwrite(Columns(batch)); }

}  // namespace keyseat::samples

#endif  // KEYSEAT_HOSTS_SAMPLES_OVERWRITE_H_
