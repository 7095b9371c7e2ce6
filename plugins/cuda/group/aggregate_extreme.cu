// min, max and any_value, as the greatest of words that keep the values' order. The library
// computes those of text and binary with other operations.
#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>

#include "plugins/cuda/group/arguments.cuh"
#include "plugins/cuda/group/kernels.h"
#include "plugins/cuda/group/states.cuh"

namespace keyseat::cuda {
namespace {

struct Greatest {
  __device__ void Add(const Greatest& other) {
    count |= other.count;
    word = std::max(word, other.word);
  }
  // Most rows change nothing, and so take no atomic.
  __device__ void AddTo(Greatest* state) const {
    if (Peek(&state->count) == 0) atomicMax(&state->count, count);
    if (Peek(&state->word) < word) atomicMax(&state->word, word);
  }

  Word64 count;  // 0 or 1
  Word64 word;
};

// Between a value, with its sign extended, and the word that ranks it. No bit is lost.
struct Ranking {
  static Ranking Of(const AggregateTypes& types) {
    const kst_type& type = types.result_type();
    Ranking ranking = {};
    ranking.inverted = types.kind() == AggregateKind::kMin ? ~Word64{0} : 0;
    if (type.id == KST_TYPE_FLOAT) {
      ranking.magnitude = (Word64{1} << ((8 * type.width) - 1)) - 1;
      ranking.shift = 64 - (8 * type.width);
      const int fraction_bits = type.width == 2 ? 10 : (type.width == 4 ? 23 : 52);
      const Word64 minus_infinity = ~Word64{0} << fraction_bits;
      ranking.least = (minus_infinity ^ ranking.magnitude) << ranking.shift;
    } else if (type.id != KST_TYPE_UINT && type.id != KST_TYPE_BOOL) {
      ranking.least = Word64{1} << 63;
    }
    return ranking;
  }

  // Negative NaNs come before minus infinity, and so wrap around to join the others at the top.
  __device__ Word64 WordOf(Word64 value) const {
    return ((Mirrored(value) << shift) - least) ^ inverted;
  }
  __device__ Word64 ValueOf(Word64 word) const {
    return Mirrored(static_cast<int64_t>((word ^ inverted) + least) >> shift);
  }
  // The bits of negative floats run in the opposite order to those of negative integers.
  __device__ Word64 Mirrored(Word64 bits) const { return bits ^ (SignFill(bits) & magnitude); }

  Word64 least;
  Word64 inverted;
  Word64 magnitude;  // this and the next are 0 unless the values are floats
  uint32_t shift;
};

struct RankedValues {
  __device__ Greatest operator()(uint32_t i, uint32_t /*group*/) const {
    const int64_t position = values.positions(i);
    if (position < 0) return {};
    const Word64 value = values.width == 0
                             ? Bools{static_cast<const uint8_t*>(values.values)}[position]
                             : values.WordAt(position);
    return {1, ranking.WordOf(value)};
  }

  FixedValues values;
  Ranking ranking;
};

// Bools have the width 0.
__global__ void WriteExtremes(StateRange states, Ranking ranking, uint32_t width, uint8_t* out) {
  const uint64_t i = ThreadIndex();
  const bool has_value = i < states.n && states.CountAt(i) != 0;
  const Word64 value = has_value ? ranking.ValueOf(states.At(i, 1)) : 0;
  if (width == 0) WriteBit(out, i, states.n, value != 0);
  if (i >= states.n) return;
  for (uint32_t k = 0; k < width; ++k)
    out[(i * width) + k] = static_cast<uint8_t>(value >> (8 * k));
}

class Extremes final : public AggregateStates {
 public:
  explicit Extremes(const AggregateTypes& types)
      : type_(&types.result_type()), ranking_(Ranking::Of(types)) {}

  void Update(const kst_context& context, const kst_batch& arguments,
              const kst_grouped_rows& rows) override {
    const Scope scope(context, "keyseat aggregate");
    ColumnReader column(context, *type_, arguments, 0);
    states_.Add(context, RankedValues{FixedValues::Of(column), ranking_}, arguments.n_rows, rows);
  }

  void Merge(const kst_context& context, const kst_batch& partials,
             const kst_grouped_rows& rows) override {
    Update(context, partials, rows);
  }

  void Finish(const kst_context& context, uint32_t first, uint32_t n, kst_output& out) override {
    const Scope scope(context, "keyseat aggregate finish");
    const StateRange states = states_.Range(first, n);
    const uint64_t size = type_->id == KST_TYPE_BOOL ? BitmapBytes(n) : uint64_t{n} * type_->width;
    StartOutput(out, n);
    Launch(context, n, WriteExtremes, states, ranking_, type_->width,
           Prepare<uint8_t>(context, out.values, size));
    WriteNulls(context, states, 1, out);
  }

  void ExportPartials(const kst_context& context, uint32_t first, uint32_t n,
                      kst_output& out) override {
    Finish(context, first, n, out);
  }

 private:
  const kst_type* type_;
  Ranking ranking_;
  StateArray<Greatest> states_;
};

// A decimal of several words takes a pass for each, from the most significant. A row stays in the
// running while its words are its group's greatest in the batch. The winner then meets the state.
struct WordPasses {
  static constexpr uint32_t kMostWords = 4;

  __device__ Word64 FlippedIn(uint32_t k) const {
    return (is_min ? ~Word64{0} : 0) ^ (k == n_words - 1 ? Word64{1} << 63 : 0);
  }

  std::array<Greatest*, kMostWords> greatest;  // by word, and then by group
  uint32_t n_words;
  bool is_min;
};

struct RankedWords {
  __device__ Greatest operator()(uint32_t i, uint32_t group) const {
    const int64_t position = values.positions(i);
    if (position < 0) return {};
    const Word64* words = values.WordsAt(position);
#pragma unroll
    for (uint32_t k = 1; k < WordPasses::kMostWords; ++k) {
      if (k <= word || k >= passes.n_words) continue;
      if ((words[k] ^ passes.FlippedIn(k)) != passes.greatest[k][group].word) return {};
    }
    return {1, words[word] ^ passes.FlippedIn(word)};
  }

  FixedValues values;
  WordPasses passes;
  uint32_t word;
};

template <uint32_t kWords>
struct WideValue {
  Word64 count;  // 0 or 1
  std::array<Word64, kWords> words;
};

// It leaves the states of the passes empty again.
template <uint32_t kWords>
__global__ void MergeWinners(TouchedGroups touched, WordPasses passes, WideValue<kWords>* states) {
  uint32_t group = 0;
  if (touched.TakeCount(passes.greatest[0], group) == 0) return;
  WideValue<kWords>& state = states[group];
  WideValue<kWords> winner = {1, {}};
  bool wins = false;
#pragma unroll
  for (uint32_t k = 0; k < kWords; ++k) {
    Greatest& greatest = passes.greatest[k][group];
    winner.words[k] = greatest.word ^ passes.FlippedIn(k);
    const Word64 held = state.words[k] ^ passes.FlippedIn(k);
    if (greatest.word != held) wins = greatest.word > held;
    greatest.word = 0;
    if (k != 0) greatest.count = 0;
  }
  if (wins || state.count == 0) state = winner;
}

template <uint32_t kWords>
class WideExtremes final : public AggregateStates {
 public:
  explicit WideExtremes(const AggregateTypes& types) : types_(&types) {}

  void Update(const kst_context& context, const kst_batch& arguments,
              const kst_grouped_rows& rows) override {
    const Scope scope(context, "keyseat aggregate");
    ColumnReader column(context, types_->result_type(), arguments, 0);
    const FixedValues values = FixedValues::Of(column);
    WordPasses passes = {{}, kWords, types_->kind() == AggregateKind::kMin};
    states_.Reserve(context, rows);
    for (uint32_t k = 0; k < kWords; ++k) {
      greatest_[k].Reserve(context, rows);
      passes.greatest[k] = greatest_[k].data();
    }
    for (uint32_t k = kWords; k-- != 0;) {
      greatest_[k].AddReserved(context, RankedWords{values, passes, k}, arguments.n_rows, rows);
    }
    const auto touched = TouchedGroups::Of(arguments.n_rows, rows);
    Launch(context, touched.n, MergeWinners<kWords>, touched, passes, states_.data());
  }

  void Merge(const kst_context& context, const kst_batch& partials,
             const kst_grouped_rows& rows) override {
    Update(context, partials, rows);
  }

  void Finish(const kst_context& context, uint32_t first, uint32_t n, kst_output& out) override {
    const Scope scope(context, "keyseat aggregate finish");
    const StateRange states = states_.Range(first, n);
    WriteWords(context, states, 1, kWords, out);
    WriteNulls(context, states, 1, out);
  }

  void ExportPartials(const kst_context& context, uint32_t first, uint32_t n,
                      kst_output& out) override {
    Finish(context, first, n, out);
  }

 private:
  const AggregateTypes* types_;
  StateArray<WideValue<kWords>> states_;
  std::array<StateArray<Greatest>, kWords> greatest_;  // empty between calls
};

struct ExtremeKernel : AggregateTypes {
  explicit ExtremeKernel(const Binding& binding) : AggregateTypes(binding) {
    if (!is_choice()) PassOver("it computes min, max and any_value");
    const kst_type& type = *argument();
    if (IsBytes(type) || type.id == KST_TYPE_FIXED_BINARY) {
      PassOver("the library computes the function for this type");
    }
  }

  std::unique_ptr<AggregateStates> NewStates(const kst_context& /*context*/) const {
    if (argument()->width == 16) return std::make_unique<WideExtremes<2>>(*this);
    if (argument()->width == 32) return std::make_unique<WideExtremes<4>>(*this);
    return std::make_unique<Extremes>(*this);
  }
};

}  // namespace

void AddExtremes(PluginBuilder& plugin) {
  plugin.Add<AggregateOperation<ExtremeKernel>>(AggregateSpec("extreme_words", "(any?)"));
}

}  // namespace keyseat::cuda
