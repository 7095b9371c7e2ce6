// The checks of imported arrays that read every row.
#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "keyseat/internal/identity.hpp"
#include "keyseat/kernel/column.hpp"
#include "keyseat/sdk/tasks.hpp"
#include "lib/arrow/checks.h"
#include "lib/arrow/layout.h"
#include "lib/arrow/utf8.h"
#include "lib/runtime/errors.h"

namespace keyseat::lib {
namespace {

// Few enough for a task's offsets to be in the cache still when its text is checked.
constexpr int64_t kRowsPerTask = 64 * 1024;

// Some rows of one array, as positions in its buffers.
struct Range {
  template <class... Parts>
  Error Fault(int64_t position, const Parts&... parts) const {
    return Corrupt("row ", position - column.offset, ": ", parts...);
  }

  const kst_type& storage;
  const kst_column& column;
  int64_t begin;
  int64_t end;
};

template <class Offset>
void CheckOffsets(const Range& range) {
  const kst_column& column = range.column;
  const auto last = Load<Offset>(column.values, column.offset + column.length);
  // Negative if the row's offsets are bad. SSE2 can subtract 64-bit numbers, but not compare them.
  const auto faults = [values = column.values, last](int64_t position) {
    using Unsigned = std::make_unsigned_t<Offset>;
    const auto begin = Load<Unsigned>(values, position);
    const auto end = Load<Unsigned>(values, position + 1);
    const auto limit = static_cast<Unsigned>(last);
    return static_cast<Offset>(begin | end | limit | (end - begin) | (limit - end));
  };
  // This loop has no exit, so that it is vectorised; the culprit is looked for afterwards.
  Offset all_faults = 0;
  for (int64_t position = range.begin; position < range.end; ++position) {
    all_faults |= faults(position);
  }
  if (all_faults >= 0) return;
  int64_t position = range.begin;
  while (faults(position) >= 0) ++position;
  throw range.Fault(position, "offsets ", Load<Offset>(column.values, position), " and ",
                    Load<Offset>(column.values, position + 1), " are not in order between 0 and ",
                    last);
}

// Valid text that is cut only between characters is valid in every row.
template <class Offset>
bool IsTextInBulk(const Range& range) {
  const char* data = static_cast<const char*>(range.column.data);
  const auto first = Load<Offset>(range.column.values, range.begin);
  const auto last = Load<Offset>(range.column.values, range.end);
  const TextKind kind = TextKindOf({data + first, static_cast<size_t>(last - first)});
  if (kind != TextKind::kUtf8) return kind == TextKind::kAscii;
  for (int64_t position = range.begin; position < range.end; ++position) {
    const auto offset = Load<Offset>(range.column.values, position);
    if (offset != last && IsContinuationByte(data[offset])) return false;
  }
  return true;
}

template <class Offset>
void CheckOffsetsAndText(const Range& range) {
  CheckOffsets<Offset>(range);
  if (!IsText(range.storage) || IsTextInBulk<Offset>(range)) return;
  for (int64_t position = range.begin; position < range.end; ++position) {
    if (!IsValidAt(range.column, position)) continue;
    const std::string_view text = BytesAt(LayoutOf(range.storage), range.column, position);
    if (TextKindOf(text) == TextKind::kInvalid) throw range.Fault(position, "invalid UTF-8");
  }
}

// What is wrong with a view that points into a buffer, or null.
const char* FaultOfLongView(const kst_column& column, const View& view) {
  if (view.size > INT32_MAX) return "the view's size is negative";
  if (view.buffer >= column.n_view_buffers) return "the view names a buffer that is not there";
  if (view.offset > INT32_MAX ||
      int64_t{view.offset} + view.size > column.view_buffer_sizes[view.buffer]) {
    return "the view reaches outside its buffer";
  }
  const char* bytes = static_cast<const char*>(column.view_buffers[view.buffer]) + view.offset;
  return Load<uint32_t>(bytes) == view.prefix ? nullptr
                                              : "the view's prefix is not its first bytes";
}

void CheckViews(const Range& range) {
  constexpr Uint128 kHighBits = (Uint128{0x8080808080808080} << 64) | 0x8080808080808080;
  const kst_column& column = range.column;
  const bool is_text = IsText(range.storage);
  for (int64_t position = range.begin; position < range.end; ++position) {
    if (!IsValidAt(column, position)) continue;
    const auto view = Load<View>(column.values, position);
    if (view.size <= View::kInlineBytes) {
      const Uint128 bytes = Load<Uint128>(column.values, position) >> 32;
      if ((bytes >> (8 * view.size)) != 0) {
        throw range.Fault(position, "the view's padding is not zero");
      }
      if ((bytes & kHighBits) == 0) continue;
    } else if (const char* fault = FaultOfLongView(column, view)) {
      throw range.Fault(position, fault);
    }
    if (is_text &&
        TextKindOf(BytesAt<BytesLayout::kViews>(column, position)) == TextKind::kInvalid) {
      throw range.Fault(position, "invalid UTF-8");
    }
  }
}

// Arrow holds null rows to this too.
void CheckListViews(const Range& range) {
  const int64_t limit = range.column.children[0].length;
  for (int64_t position = range.begin; position < range.end; ++position) {
    const int64_t offset = OffsetAt(range.storage, range.column.values, position);
    const int64_t size = OffsetAt(range.storage, range.column.data, position);
    if (offset < 0 || size < 0 || size > limit - offset) {
      throw range.Fault(position, "a list of ", size, " at offset ", offset, " is outside its ",
                        limit, " values");
    }
  }
}

template <class Code>
void CheckCodes(const Range& range) {
  const kst_column& column = range.column;
  const int64_t n_entries = column.children[0].length;
  // One comparison, which every x86-64 can vectorise, finds negative codes too.
  using Unsigned = std::make_unsigned_t<Code>;
  const auto last =
      static_cast<Unsigned>(std::min<Int128>(n_entries - 1, std::numeric_limits<Code>::max()));
  Unsigned is_outside = n_entries == 0;
  for (int64_t position = range.begin; position < range.end; ++position) {
    is_outside |= Load<Unsigned>(column.values, position) > last;
  }
  if (is_outside == 0) return;
  for (int64_t position = range.begin; position < range.end; ++position) {
    const auto code = Load<Code>(column.values, position);
    if (IsValidAt(column, position) && (Int128{code} < 0 || Int128{code} >= n_entries)) {
      throw range.Fault(position, "code ", +code, " is outside a dictionary of ", n_entries);
    }
  }
}

void CheckUnion(const Range& range) {
  const kst_column& column = range.column;
  for (int64_t position = range.begin; position < range.end; ++position) {
    const auto code = Load<int8_t>(column.values, position);
    const uint64_t child = UnionChild(range.storage, code);
    if (child == column.n_children) {
      throw range.Fault(position, "the union has no type code ", int{code});
    }
    if (range.storage.id == KST_TYPE_SPARSE_UNION) continue;
    const auto offset = Load<int32_t>(column.data, position);
    if (offset < 0 || offset >= column.children[child].length) {
      throw range.Fault(position, "union offset ", offset, " is outside its child");
    }
  }
}

// The range is one of the run ends themselves.
template <class End>
void CheckRunEnds(const Range& range) {
  const kst_column& ends = range.column;
  End previous = range.begin == ends.offset ? 0 : Load<End>(ends.values, range.begin - 1);
  for (int64_t position = range.begin; position < range.end; ++position) {
    const auto end = Load<End>(ends.values, position);
    if (end <= previous) throw range.Fault(position, "run end ", +end, " is not above ", +previous);
    previous = end;
  }
}

using Check = void (*)(const Range&);

// Null if any contents are valid.
Check CheckFor(const kst_type& storage) {
  if (HasViews(storage)) return CheckViews;
  if (HasOffsets(storage)) {
    return HasLargeOffsets(storage) ? CheckOffsetsAndText<int64_t> : CheckOffsetsAndText<int32_t>;
  }
  if (IsListView(storage)) return CheckListViews;
  if (IsUnion(storage.id)) return CheckUnion;
  if (storage.id != KST_TYPE_DICTIONARY && storage.id != KST_TYPE_RUN_END) return nullptr;
  return WithInteger(*storage.children[0], [&]<class T>() -> Check {
    return storage.id == KST_TYPE_DICTIONARY ? CheckCodes<T> : CheckRunEnds<T>;
  });
}

struct Task {
  Check check;
  Range range;
  const kst_type* field;  // null for the column itself
  size_t chunk;
};

// `earlier` is the same node of the chunk before, if there is one. Chunks that share a dictionary,
// or are slices of one array, thus have their children checked once.
void AddTasks(const kst_type& type, const kst_column& column, const kst_column* earlier,
              const kst_type* field, size_t chunk, std::vector<Task>& tasks) {
  if (earlier != nullptr && IsSameColumn(column, *earlier)) return;
  const kst_type& storage = Storage(type);
  if (const Check check = CheckFor(storage)) {
    const kst_column& read = storage.id == KST_TYPE_RUN_END ? column.children[0] : column;
    const int64_t end = read.offset + read.length;
    for (int64_t begin = read.offset; begin < end; begin += kRowsPerTask) {
      tasks.push_back(
          {check, {storage, read, begin, std::min(end, begin + kRowsPerTask)}, field, chunk});
    }
  }
  const TypeList children = ColumnChildren(storage);
  for (size_t i = 0; i < children.size(); ++i) {
    AddTasks(*children[i], column.children[i], earlier == nullptr ? nullptr : &earlier->children[i],
             children[i], chunk, tasks);
  }
}

}  // namespace

void CheckContents(const kst_context& context, const kst_type& type,
                   std::span<const kst_column> chunks) {
  std::vector<Task> tasks;
  for (size_t i = 0; i < chunks.size(); ++i) {
    AddTasks(type, chunks[i], i == 0 ? nullptr : &chunks[i - 1], nullptr, i, tasks);
  }
  ParallelFor(context, tasks.size(), [&](const kst_context&, uint64_t i) {
    const Task& task = tasks[i];
    try {
      task.check(task.range);
    } catch (const Error& error) {
      const Error named =
          task.field == nullptr ? error : Prefixed(error, "child \"", task.field->name, "\"");
      throw chunks.size() == 1 ? Error(named) : Prefixed(named, "batch ", task.chunk);
    }
  });
}

}  // namespace keyseat::lib
