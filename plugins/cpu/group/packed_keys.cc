// Fixed-width keys, structs, and keys of several columns. Each column becomes integers: its own
// bytes and a null flag, or the numbers of its values. These are packed into as few bits as their
// ranges allow. Few bits index an array, and more are hashed as words.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "plugins/cpu/group/numberer.h"
#include "plugins/cpu/group/packed_layout.h"
#include "plugins/cpu/group/word_table.h"

namespace keyseat::cpu {
namespace {

// A table becomes an array at this many slots for each key, and stays one up to twice as many.
constexpr uint64_t kArraySlotsPerKey = 16;
// Each new layout packs all keys again. Beyond this many for each row so far, fields get the whole
// range of their types, so that no order of values takes more than linear time.
constexpr uint64_t kMostRepacksPerRow = 4;

// How one field is read from a column.
struct FieldSource {
  enum Kind : uint8_t { kNullFlag, kBits, kInteger, kFloat, kBytes, kNumbers };
  static constexpr uint32_t kItself = UINT32_MAX;

  Kind kind;
  uint32_t column;     // among the children, or kItself
  uint32_t width = 1;  // of the signed integers that it gives
  // For kBytes: the part of a wider value.
  uint32_t value_width = 0;
  uint32_t offset = 0;
  NumbererPlan numberer = {};  // for kNumbers
};

void AddSources(const Binding& binding, const KeySettings& settings, const kst_type& given,
                uint32_t column, std::vector<FieldSource>& sources) {
  const kst_type& type = ReadType(given);
  const auto width = static_cast<uint32_t>(type.width);
  if (NeedsComposed(settings, type)) {
    if (!HasOtherNulls(type)) sources.push_back({FieldSource::kNullFlag, column});
    sources.push_back({FieldSource::kNumbers, column, 4});
    sources.back().numberer = PlanComposedKeys(binding, settings, given);
  } else if (type.id == KST_TYPE_BOOL || IsFixedWidth(type)) {
    sources.push_back({FieldSource::kNullFlag, column});
    if (type.id == KST_TYPE_BOOL) {
      sources.push_back({FieldSource::kBits, column});
    } else if (std::has_single_bit(width) && width <= sizeof(int64_t)) {
      const bool is_float = type.id == KST_TYPE_FLOAT;
      sources.push_back({is_float ? FieldSource::kFloat : FieldSource::kInteger, column, width});
    } else {
      for (uint32_t offset = 0; offset < width; offset += sizeof(int64_t)) {
        sources.push_back({FieldSource::kBytes, column, sizeof(int64_t), width, offset});
      }
    }
  } else if (type.id != KST_TYPE_NULL) {
    sources.push_back({FieldSource::kNumbers, column, 4});
    sources.back().numberer = PlanNumberer(binding, settings, type);
  }
}

// Gives all NaNs the same bits, and both zeros.
template <class T>
T CanonicalFloat(T bits) {
  constexpr int kFractionBits = sizeof(T) == 2 ? 10 : sizeof(T) == 4 ? 23 : 52;
  constexpr T kLargest = std::numeric_limits<T>::max();
  constexpr auto kInfinity = static_cast<T>(kLargest >> kFractionBits << kFractionBits);
  const auto magnitude = static_cast<T>(bits & kLargest);
  const T number = magnitude == 0 ? T{0} : bits;
  return magnitude > kInfinity ? kLargest : number;
}

// Writes the integers of rows that are not all null. A null's is garbage.
template <class T>
void ReadIntegers(const FieldSource& source, const KeyRows& rows, T* __restrict out) {
  const auto* values = static_cast<const char*>(rows.column->values);
  if (source.kind == FieldSource::kInteger) {
    rows.ForAll([=](size_t i, int64_t at) { out[i] = Load<T>(values, at); });
  } else if constexpr (sizeof(T) == 1) {
    rows.ForAll([=](size_t i, int64_t at) { out[i] = GetBit(values, at); });
  } else if (source.kind == FieldSource::kFloat) {
    rows.ForAll([=](size_t i, int64_t at) { out[i] = CanonicalFloat(Load<T>(values, at)); });
  } else if constexpr (sizeof(T) == sizeof(int64_t)) {
    const int64_t stride = source.value_width;
    const int64_t n_bytes = stride - source.offset;
    values += source.offset;
    if (n_bytes >= int64_t{sizeof(T)}) {
      rows.ForAll([=](size_t i, int64_t at) { out[i] = Load<T>(values + (at * stride)); });
    } else {
      rows.ForAll([=](size_t i, int64_t at) {
        const auto* bytes = reinterpret_cast<const unsigned char*>(values + (at * stride));
        out[i] = static_cast<T>(hash_internal::ReadShort(bytes, n_bytes));
      });
    }
  }
}

class PackedKeys final : public Numberer {
 public:
  PackedKeys(const KeySettings& settings, const std::vector<FieldSource>& sources,
             const kst_allocator& allocator)
      : settings_(&settings),
        sources_(&sources),
        allocator_(allocator),
        numberers_(sources.size()),
        stand_ins_(sources.size()),
        table_(settings.loops, allocator, settings.HasherFor(this), 1) {
    for (size_t f = 0; f < sources.size(); ++f) {
      const FieldSource& source = sources[f];
      PackedField& field = fields_.emplace_back();
      const bool is_bit = source.kind <= FieldSource::kBits;
      field.whole = is_bit ? IntegerWindow{0, 1} : IntegerWindow::OfSigned(8 * source.width);
      if (is_bit || source.kind == FieldSource::kNumbers) field.seen = IntegerWindow();
      if (source.numberer) numberers_[f] = source.numberer(allocator);
    }
  }

  void Number(const kst_context& context, const KeyRows& rows, uint32_t* numbers) override {
    n_rows_ += rows.n;
    while (!Pack(context, rows) || (!table_.is_array() && SuitsArray(kArraySlotsPerKey))) {
      ChangeLayout();
    }
    table_.Number(rows.n, numbers);
  }

  uint32_t size() const override { return table_.size(); }

 private:
  // Fills the table's block. False if the layout cannot hold some value.
  bool Pack(const kst_context& context, const KeyRows& given) {
    const WordBlock block = table_.block();
    for (PerKey<uint64_t>& word : block) std::fill_n(word.begin(), given.n, 0);
    bool fits = true;
    KeyRows parent = given;
    KeyRows rows = given;
    for (size_t f = 0; f < fields_.size(); ++f) {
      const FieldSource& source = (*sources_)[f];
      PackedField& field = fields_[f];
      uint64_t* words = block[field.word].data();
      // A column's fields follow its null flag, and a struct's columns follow the struct's.
      if (source.kind == FieldSource::kNullFlag || source.kind == FieldSource::kNumbers) {
        rows = source.column == FieldSource::kItself ? given : parent.Field(source.column);
      }
      ValueRange range = {0, 1};
      if (source.kind == FieldSource::kNullFlag) {
        rows = rows.WithOwnNulls();
        if (source.column == FieldSource::kItself) parent = rows;
        if (rows.nulls.count == 0) continue;
        rows.nulls.ForEach([=, bit = uint64_t{1} << field.shift](size_t i) { words[i] |= bit; });
      } else {
        range = PackField(context, f, rows);
      }
      fits &= field.seen && field.window.Holds(range.min, range.max);
      if (!field.seen || !field.seen->Holds(range.min, range.max)) {
        field.Widen(range.min, range.max);
      }
    }
    return fits;
  }

  ValueRange PackField(const kst_context& context, size_t f, const KeyRows& rows) {
    const FieldSource& source = (*sources_)[f];
    const PackedField& field = fields_[f];
    const auto pack = [&](const void* values) {
      return settings_->loops.pack[std::countr_zero(source.width)](
          values, rows.n, static_cast<uint64_t>(field.window.base), field.shift,
          table_.block()[field.word].data());
    };
    if (source.kind == FieldSource::kNumbers) {
      PerKey<uint32_t> numbers;
      numberers_[f]->Number(context, rows, numbers.data());
      return pack(numbers.data());
    }
    const auto pack_as = [&]<class T>(T /*type*/) {
      PerKey<T> scratch;
      scratch[0] = 0;  // GCC cannot tell that a block is never empty
      return pack(ReadValues(f, rows, scratch.data()));
    };
    if (source.width == 1) return pack_as(int8_t{});
    if (source.width == 2) return pack_as(int16_t{});
    return source.width == 4 ? pack_as(int32_t{}) : pack_as(int64_t{});
  }

  // Returns the field's integers, side by side: in `scratch`, or in the column itself.
  template <class T>
  const void* ReadValues(size_t f, const KeyRows& rows, T* scratch) {
    const FieldSource& source = (*sources_)[f];
    const bool is_first = !fields_[f].seen;
    if (!rows.all_null()) {
      if (source.kind == FieldSource::kInteger && rows.picks == nullptr) {
        const T* values = static_cast<const T*>(rows.column->values) + rows.start();
        PrefetchNextBlock(values, rows.n * sizeof(T));
        if (rows.nulls.count == 0 && !is_first) return values;
      }
      ReadIntegers(source, rows, scratch);
      if (is_first) {
        size_t i = 0;
        while (rows.nulls.Has(i)) ++i;
        stand_ins_[f] = scratch[i];
      }
    }
    rows.nulls.ForEach(
        [=, value = static_cast<T>(stand_ins_[f])](size_t i) { scratch[i] = value; });
    return scratch;
  }

  uint64_t TightBits() const {
    uint64_t bits = 0;
    for (const PackedField& field : fields_) bits += field.seen->bits;
    return bits;
  }

  bool SuitsArray(uint64_t slots_per_key) const {
    const uint64_t most_slots = slots_per_key * (uint64_t{size()} + (2 * kKeyRows));
    return settings_->may_index_arrays && TightBits() < std::bit_width(most_slots);
  }

  [[gnu::noinline]] void ChangeLayout() {
    n_repacked_ += size();
    if (n_repacked_ > kMostRepacksPerRow * n_rows_) {
      for (PackedField& field : fields_) field.seen = field.whole;
    }
    const std::vector<PackedField> old_fields = fields_;
    const bool is_array = SuitsArray(kArraySlotsPerKey * (table_.is_array() ? 2 : 1));
    WordTable table(settings_->loops, allocator_, settings_->HasherFor(this),
                    LayOutFields(fields_, is_array), is_array ? size_t{1} << TightBits() : 0);
    table.Reserve(size());
    const WordBlock block = table.block();
    for (size_t first = 0; first < size(); first += kKeyRows) {
      const size_t n = std::min<size_t>(size() - first, kKeyRows);
      for (PerKey<uint64_t>& word : block) std::fill_n(word.begin(), n, 0);
      for (size_t f = 0; f < fields_.size(); ++f) {
        const PackedField from = old_fields[f];
        const PackedField to = fields_[f];
        const uint64_t* keys = table_.keys(first) + from.word;
        const uint64_t mask = LowBits(from.window.bits);
        const auto rebase = static_cast<uint64_t>(from.window.base - to.window.base);
        if (mask == 0 && rebase == 0) continue;
        for (size_t i = 0, stride = table_.n_words(); i < n; ++i) {
          block[to.word][i] |= (((keys[i * stride] >> from.shift) & mask) + rebase) << to.shift;
        }
      }
      table.Add(n);
    }
    table_ = std::move(table);
  }

  const KeySettings* settings_;
  const std::vector<FieldSource>* sources_;
  kst_allocator allocator_;
  // These three have an element for each source.
  std::vector<PackedField> fields_;
  std::vector<std::unique_ptr<Numberer>> numberers_;
  std::vector<int64_t> stand_ins_;  // for nulls: the first value, which widens no range
  WordTable table_;
  uint64_t n_rows_ = 0;
  uint64_t n_repacked_ = 0;
};

NumbererPlan PlanOf(const KeySettings& settings, std::vector<FieldSource> sources) {
  return [&settings, shared = std::make_shared<const std::vector<FieldSource>>(std::move(sources))](
             const kst_allocator& allocator) {
    return std::make_unique<PackedKeys>(settings, *shared, allocator);
  };
}

void AddColumns(const Binding& binding, const KeySettings& settings, TypeList columns,
                std::vector<FieldSource>& sources) {
  for (uint32_t c = 0; c < columns.size(); ++c) {
    AddSources(binding, settings, *columns[c], c, sources);
  }
}

}  // namespace

NumbererPlan PlanPackedKeys(const Binding& binding, const KeySettings& settings,
                            const kst_type& type) {
  std::vector<FieldSource> sources;
  if (type.id == KST_TYPE_STRUCT && !NeedsComposed(settings, type)) {
    sources.push_back({FieldSource::kNullFlag, FieldSource::kItself});
    AddColumns(binding, settings, Children(type), sources);
  } else {
    AddSources(binding, settings, type, FieldSource::kItself, sources);
  }
  return PlanOf(settings, std::move(sources));
}

NumbererPlan PlanPackedKeys(const Binding& binding, const KeySettings& settings, TypeList columns) {
  std::vector<FieldSource> sources;
  AddColumns(binding, settings, columns, sources);
  return PlanOf(settings, std::move(sources));
}

}  // namespace keyseat::cpu
