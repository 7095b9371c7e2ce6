// A hash table's own copy of its keys, as growing columns that other kernels can read.
#ifndef KEYSEAT_INTERNAL_KEY_STORE_HPP_
#define KEYSEAT_INTERNAL_KEY_STORE_HPP_

#include <algorithm>
#include <cstdint>
#include <deque>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "keyseat/kernel/column.hpp"
#include "keyseat/kernel/memory.hpp"
#include "keyseat/kernel/nested.hpp"
#include "keyseat/kernel/type.hpp"

namespace keyseat {

// The types that keys are stored as. They compare as the originals do, but borrow nothing and have
// no 32-bit offsets to outgrow: a dictionary becomes its values, and strings and lists are large.
// An extension keeps its storage's layout, which its plugin's kernels may depend on.
class StoredTypes {
 public:
  explicit StoredTypes(TypeList originals)
      : originals_(originals), columns_(Convert(originals, false)) {}
  StoredTypes(const StoredTypes&) = delete;
  StoredTypes& operator=(const StoredTypes&) = delete;

  TypeList originals() const { return originals_; }
  TypeList columns() const { return columns_; }

  // A KeyStore's peak memory use. See kst_join_memory_bound.
  uint64_t MemoryBound(uint64_t n_rows, uint64_t key_bytes) const {
    constexpr uint64_t kScratchBytes = 16384;  // for each node
    uint64_t row_bytes = 0;
    for (const kst_type* type : columns_) row_bytes += Storage(*type).width + 1;
    // RestoreLayout makes a second copy of an extension's offsets, as views or narrower offsets.
    if (std::ranges::count(nodes_, KST_TYPE_EXTENSION, &kst_type::id) != 0) key_bytes *= 2;
    // Add an eighth, for validity bitmaps that the input lacked.
    const uint64_t bytes = key_bytes + (key_bytes / 8) + (n_rows * row_bytes);
    return GrowthBound(bytes) + (kScratchBytes * (nodes_.size() + 1));
  }

 private:
  TypeList Convert(TypeList types, bool keep_layout) {
    auto& converted = lists_.emplace_back();
    for (const kst_type* type : types) converted.push_back(Convert(*type, keep_layout));
    return converted;
  }

  kst_type* Convert(const kst_type& type, bool keep_layout) {
    if (type.id == KST_TYPE_DICTIONARY) {
      kst_type* values = Convert(*type.children[1], keep_layout);
      values->flags |= type.flags & KST_NULLABLE;
      return values;
    }
    kst_type& stored = nodes_.emplace_back(type);
    stored.struct_size = sizeof stored;  // a newer library's struct may be longer
    stored.children = Convert(Children(type), keep_layout || type.id == KST_TYPE_EXTENSION).data();
    if (IsBytes(type) && !keep_layout) {
      stored.id = IsText(type) ? KST_TYPE_LARGE_UTF8 : KST_TYPE_LARGE_BINARY;
    }
    const bool is_list_view = type.id == KST_TYPE_LIST_VIEW || type.id == KST_TYPE_LARGE_LIST_VIEW;
    if (is_list_view || (type.id == KST_TYPE_LIST && !keep_layout)) stored.id = KST_TYPE_LARGE_LIST;
    return &stored;
  }

  std::deque<kst_type> nodes_;
  std::deque<std::vector<const kst_type*>> lists_;
  TypeList originals_;
  TypeList columns_;
};

// One column, or one child of a column, in its stored type.
class StoredColumn {
 public:
  // The most rows to append at a time, which bounds the scratch.
  static constexpr size_t kBlockRows = 1024;

  StoredColumn(const kst_allocator& allocator, const kst_type& stored_type)
      : allocator_(allocator),
        type_(&Storage(stored_type)),
        validity_(allocator),
        values_(allocator),
        offsets_(allocator),
        relaid_(allocator) {
    for (const kst_type* child : Children(*type_)) children_.emplace_back(allocator, *child);
    child_views_.resize(children_.size());
  }

  // Appends the values at `positions`, which it overwrites. A negative position is a null.
  void Append(const kst_type& original, const kst_column& column, std::span<int64_t> positions) {
    const kst_type& type = Storage(original);
    if (column.validity != nullptr) {
      for (int64_t& at : positions) at = at >= 0 && GetBit(column.validity, at) ? at : -1;
    }
    if (type.id == KST_TYPE_DICTIONARY) {
      const kst_column& values = column.children[0];
      for (int64_t& at : positions) at = at < 0 ? -1 : values.offset + CodeAt(type, column, at);
      Append(*type.children[1], values, positions);
      return;
    }
    AppendValidity(positions);
    if (type.id == KST_TYPE_BOOL) {
      AppendBits(values_, positions,
                 [&](int64_t at) { return at >= 0 && GetBit(column.values, at); });
    } else if (IsFixedWidth(type)) {
      AppendFixed(column, positions);
    } else if (IsBytes(type)) {
      WithLayout(LayoutOf(type),
                 [&]<BytesLayout kLayout>() { AppendBytes<kLayout>(column, positions); });
    } else if (type.id == KST_TYPE_STRUCT) {
      AppendFields(type, column, positions);
    } else if (type.id != KST_TYPE_NULL) {
      AppendLists(type, column, positions);
    }
    length_ += std::ssize(positions);
  }

  // Removes the rows from `length` on, and any partial data from an Append that threw.
  void Truncate(int64_t length) noexcept {
    length_ = length;
    n_relaid_ = std::min(n_relaid_, length);
    const bool is_list = type_->id != KST_TYPE_STRUCT;
    for (StoredColumn& child : children_) child.Truncate(is_list ? EndOffset() : length);
  }

  // Valid until the next Append.
  kst_column View() {
    for (size_t c = 0; c < children_.size(); ++c) child_views_[c] = children_[c].View();
    kst_column view = {};
    view.length = length_;
    if (has_nulls_ && type_->id != KST_TYPE_NULL) view.validity = validity_.data();
    view.values = values_.data();
    if (!offsets_.empty()) {
      view.data = values_.data();
      view.values = offsets_.data();
      RestoreLayout(view);
    }
    view.children = child_views_.data();
    view.n_children = static_cast<uint32_t>(children_.size());
    return view;
  }

  uint64_t bytes_held() const {
    uint64_t bytes = validity_.bytes_held() + values_.bytes_held() + offsets_.bytes_held() +
                     relaid_.bytes_held();
    for (const StoredColumn& child : children_) bytes += child.bytes_held();
    return bytes;
  }

 private:
  using Positions = std::span<const int64_t>;

  int64_t EndOffset() const { return length_ == 0 ? 0 : offsets_[length_]; }

  // Rows are kept behind 64-bit offsets, whatever layout the type calls for.
  void RestoreLayout(kst_column& view) {
    const bool is_bytes = IsBytes(*type_);
    if (type_->id == KST_TYPE_FIXED_LIST) view.values = nullptr;
    if (is_bytes ? LayoutOf(*type_) == BytesLayout::kOffsets64 : type_->id != KST_TYPE_LIST) return;
    n_bytes_ = EndOffset();
    if (n_bytes_ > INT32_MAX) {
      throw Error(KST_UNSUPPORTED,
                  "the keys of an extension type outgrow its 32-bit offsets; partition the input");
    }
    if (is_bytes && LayoutOf(*type_) == BytesLayout::kViews) {
      relaid_.resize(length_ * sizeof(keyseat::View) / sizeof(int32_t));
      for (int64_t row = n_relaid_; row < length_; ++row) Store(relaid_.data(), row, ViewAt(row));
      bytes_ = values_.data();
      view.data = nullptr;
      view.view_buffers = &bytes_;
      view.view_buffer_sizes = &n_bytes_;
      view.n_view_buffers = 1;
    } else {
      relaid_.resize(length_ + 1);
      std::copy_n(offsets_.data() + n_relaid_, length_ + 1 - n_relaid_, relaid_.data() + n_relaid_);
    }
    n_relaid_ = length_;
    view.values = relaid_.data();
  }

  keyseat::View ViewAt(int64_t row) const {
    const auto size = static_cast<uint32_t>(offsets_[row + 1] - offsets_[row]);
    const bool is_inline = size <= keyseat::View::kInlineBytes;
    keyseat::View view = {size, 0, 0, is_inline ? 0 : static_cast<uint32_t>(offsets_[row])};
    std::copy_n(values_.data() + offsets_[row], is_inline ? size : sizeof view.prefix,
                reinterpret_cast<uint8_t*>(&view) + sizeof view.size);
    return view;
  }

  // Appends n uninitialised offsets, and returns a pointer to the first.
  int64_t* GrowOffsets(size_t n) {
    offsets_.resize(length_ + n + 1);
    offsets_[0] = 0;
    return offsets_.data() + length_ + 1;
  }

  template <class BitAt>
  void AppendBits(Buffer<uint8_t>& bits, Positions positions, const BitAt& bit_at) const {
    bits.resize(BitmapBytes(length_ + positions.size()));
    std::fill(bits.begin() + BitmapBytes(length_), bits.end(), 0);
    int64_t row = length_;
    for (const int64_t at : positions) SetBit(bits.data(), row++, bit_at(at));
  }

  void AppendValidity(Positions positions) {
    if (!has_nulls_) {
      if (std::ranges::all_of(positions, [](int64_t at) { return at >= 0; })) return;
      validity_.resize(BitmapBytes(length_));
      validity_.fill(0xFF);
      has_nulls_ = true;
    }
    AppendBits(validity_, positions, [](int64_t at) { return at >= 0; });
  }

  void AppendFixed(const kst_column& column, Positions positions) {
    const size_t width = type_->width;
    values_.resize((length_ + positions.size()) * width);
    uint8_t* out = values_.data() + (length_ * width);
    const auto* values = static_cast<const uint8_t*>(column.values);
    for (const int64_t at : positions) {
      out = at < 0 ? std::fill_n(out, width, 0) : std::copy_n(values + (at * width), width, out);
    }
  }

  template <BytesLayout kLayout>
  void AppendBytes(const kst_column& column, Positions positions) {
    const int64_t begin = EndOffset();
    int64_t end = begin;
    int64_t* offset = GrowOffsets(positions.size());
    for (const int64_t at : positions) {
      *offset++ = end += at < 0 ? 0 : std::ssize(BytesAt<kLayout>(column, at));
    }
    values_.resize(end);
    auto* out = reinterpret_cast<char*>(values_.data()) + begin;
    // Strings that lie side by side are copied together.
    std::string_view run;
    for (const int64_t at : positions) {
      if (at < 0) continue;
      const std::string_view bytes = BytesAt<kLayout>(column, at);
      if (bytes.data() == run.data() + run.size()) {
        run = {run.data(), run.size() + bytes.size()};
      } else {
        out = std::ranges::copy(std::exchange(run, bytes), out).out;
      }
    }
    std::ranges::copy(run, out);
  }

  void AppendFields(const kst_type& type, const kst_column& column, Positions positions) {
    Buffer<int64_t> inner(allocator_, positions.size());
    for (size_t c = 0; c < children_.size(); ++c) {
      const kst_column& field = column.children[c];
      std::ranges::transform(positions, inner.begin(),
                             [&](int64_t at) { return at < 0 ? -1 : field.offset + at; });
      children_[c].Append(*type.children[c], field, inner);
    }
  }

  void AppendLists(const kst_type& type, const kst_column& column, Positions positions) {
    const kst_column& elements = column.children[0];
    int64_t end = EndOffset();
    Buffer<int64_t> inner(allocator_);
    inner.reserve(kBlockRows);
    const auto flush = [&] {
      children_[0].Append(*type.children[0], elements, inner);
      inner.resize(0);
    };
    int64_t* offset = GrowOffsets(positions.size());
    for (const int64_t at : positions) {
      // A null fixed-size list still occupies its elements.
      const auto [first, size] =
          at < 0 ? std::pair<int64_t, int64_t>(0, type.list_size) : ListAt(type, column, at);
      for (int64_t i = 0; i < size; ++i) {
        inner.push_back(at < 0 ? -1 : elements.offset + first + i);
        if (inner.size() == kBlockRows) flush();
      }
      *offset++ = end += size;
    }
    flush();
  }

  kst_allocator allocator_;
  const kst_type* type_;
  int64_t length_ = 0;
  bool has_nulls_ = false;
  Buffer<uint8_t> validity_;
  Buffer<uint8_t> values_;
  Buffer<int64_t> offsets_;
  Buffer<int32_t> relaid_;  // this and the next three are for RestoreLayout
  int64_t n_relaid_ = 0;
  const void* bytes_ = nullptr;
  int64_t n_bytes_ = 0;
  std::vector<StoredColumn> children_;
  std::vector<kst_column> child_views_;
};

// For one thread at a time.
class KeyStore {
 public:
  KeyStore(const kst_allocator& allocator, const StoredTypes& types)
      : types_(&types), positions_(allocator) {
    for (const kst_type* type : types.columns()) columns_.emplace_back(allocator, *type);
    views_.resize(columns_.size());
  }

  // Copies the given rows of the batch's columns. If it throws, the store is as it was.
  void Append(const kst_batch& batch, std::span<const uint32_t> rows) {
    try {
      for (size_t done = 0; done < rows.size(); done += StoredColumn::kBlockRows) {
        const auto block =
            rows.subspan(done, std::min(rows.size() - done, StoredColumn::kBlockRows));
        positions_.reset(block.size());
        for (size_t c = 0; c < columns_.size(); ++c) {
          const kst_column& column = batch.columns[c];
          std::ranges::transform(block, positions_.begin(),
                                 [&](uint32_t row) { return PositionOf(column, row); });
          columns_[c].Append(*types_->originals()[c], column, positions_);
        }
      }
    } catch (...) {
      Truncate(size_);
      throw;
    }
    size_ += static_cast<uint32_t>(rows.size());
  }

  void Truncate(uint32_t size) noexcept {
    for (StoredColumn& column : columns_) column.Truncate(size);
    size_ = size;
  }

  uint32_t size() const { return size_; }

  // Valid until the next Append.
  std::span<const kst_column> View() {
    for (size_t c = 0; c < columns_.size(); ++c) views_[c] = columns_[c].View();
    return views_;
  }

  uint64_t bytes_held() const {
    uint64_t bytes = positions_.bytes_held();
    for (const StoredColumn& column : columns_) bytes += column.bytes_held();
    return bytes;
  }

 private:
  const StoredTypes* types_;
  std::vector<StoredColumn> columns_;
  std::vector<kst_column> views_;
  Buffer<int64_t> positions_;
  uint32_t size_ = 0;
};

}  // namespace keyseat

#endif  // KEYSEAT_INTERNAL_KEY_STORE_HPP_
