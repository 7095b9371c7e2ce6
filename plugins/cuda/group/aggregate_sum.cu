// sum and avg. A state is a count and then the total, in the words of the partial state.
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <string>

#include "plugins/cuda/group/arguments.cuh"
#include "plugins/cuda/group/kernels.h"
#include "plugins/cuda/group/states.cuh"

namespace keyseat::cuda {
namespace {

struct FloatTotal {
  __device__ static FloatTotal Of(const FixedValues& values, int64_t position, Word64 count) {
    return {count, values.FloatAt(position)};
  }

  __device__ void Add(const FloatTotal& other) {
    count += other.count;
    total += other.total;
  }
  __device__ void AddTo(FloatTotal* state) const {
    atomicAdd(&state->count, count);
    atomicAdd(&state->total, total);
  }

  Word64 count;
  double total;
};

// A two's complement number with a word more than its values, so that it cannot overflow.
template <uint32_t kWords>
struct ExactTotal {
  __device__ static ExactTotal Of(const FixedValues& values, int64_t position, Word64 count) {
    ExactTotal total = {count, {values.WordAt(position)}};
#pragma unroll
    for (uint32_t k = 1; k < kWords; ++k) {
      const Word64 fill = values.is_signed ? SignFill(total.words[k - 1]) : 0;
      total.words[k] = 8 * k < values.width ? values.WordsAt(position)[k] : fill;
    }
    return total;
  }

  __device__ void Add(const ExactTotal& other) {
    count += other.count;
    Uint128 carry = 0;
#pragma unroll
    for (uint32_t k = 0; k < kWords; ++k) {
      carry += Uint128{words[k]} + other.words[k];
      words[k] = static_cast<Word64>(carry);
      carry >>= 64;
    }
  }

  // The thread whose addition wraps a word carries into the next, so the total is right once all
  // have finished. A small number of either sign seldom touches more than the first word.
  __device__ void AddTo(ExactTotal* state) const {
    atomicAdd(&state->count, count);
    Word64 carry = 0;
#pragma unroll
    for (uint32_t k = 0; k < kWords; ++k) {
      const Word64 addend = words[k] + carry;
      if (addend == 0) continue;  // any carry passes through a word of all ones
      carry = atomicAdd(&state->words[k], addend) + addend < addend ? 1 : 0;
    }
  }

  Word64 count;
  std::array<Word64, kWords> words;
};

// Arguments, or partial totals. Only those of an average have counts.
template <class Total>
struct Addends {
  __device__ Total operator()(uint32_t i, uint32_t /*group*/) const {
    const int64_t position = values.positions(i);
    if (position < 0) return {};
    return Total::Of(values, position, counts.values == nullptr ? 1 : counts[i]);
  }

  FixedValues values;
  PartialField<Word64> counts;
};

// The totals that a sum's type holds.
struct SumBounds {
  static constexpr uint32_t kWords = AggregateTypes::TotalWidth(32) / sizeof(Word64);
  using Number = std::array<Word64, kWords>;

  static SumBounds Of(const kst_type& type) {
    if (type.id == KST_TYPE_UINT) return {{}, {UINT64_MAX}};
    Number end = {type.id == KST_TYPE_DECIMAL ? 1 : Word64{1} << 63};
    for (int32_t digit = 0; digit < type.precision; ++digit) MultiplyAdd(end, 10, 0);
    // In two's complement, ~x is -x - 1.
    Number below = Inverted(end);
    MultiplyAdd(below, 1, 1);
    SumBounds bounds = {below, Inverted(below)};
    if (type.id == KST_TYPE_DECIMAL) MultiplyAdd(bounds.lowest, 1, 1);
    return bounds;
  }

  static void MultiplyAdd(Number& number, uint32_t factor, Uint128 carry) {
    for (Word64& word : number) {
      carry += Uint128{word} * factor;
      word = static_cast<Word64>(carry);
      carry >>= 64;
    }
  }

  static Number Inverted(Number number) {
    for (Word64& word : number) word = ~word;
    return number;
  }

  // A total is within the bound of its own sign, with which it compares as if both were unsigned.
  __device__ bool Hold(const Word64* total, uint32_t n_words) const {
    const bool is_negative = SignFill(total[n_words - 1]) != 0;
    if (is_negative && lowest[kWords - 1] == 0) return false;
    bool holds = true;
#pragma unroll
    for (uint32_t k = 0; k < kWords; ++k) {
      const Word64 bound = is_negative ? lowest[k] : highest[k];
      if (k < n_words && total[k] != bound) holds = (total[k] > bound) == is_negative;
    }
    return holds;
  }

  Number lowest;
  Number highest;
};

__global__ void CountOverflows(StateRange states, SumBounds bounds, ResultCounts* counts) {
  const uint64_t i = ThreadIndex();
  const Word64* state = i < states.n ? states.Find(i) : nullptr;
  CountInBlock(&counts->n_overflows,
               state != nullptr && !bounds.Hold(state + 1, states.stride - 1));
}

// A total of one word is a float.
__global__ void WriteAverages(StateRange states, double unit, double* out) {
  const uint64_t i = ThreadIndex();
  if (i >= states.n) return;
  const Word64 count = states.CountAt(i);
  double average = 0;
  if (count != 0) {
    const Word64* total = states.Find(i) + 1;
    const uint32_t n_words = states.stride - 1;
    average = (n_words == 1 ? std::bit_cast<double>(*total) : WordsToDouble(total, n_words)) /
              (unit * static_cast<double>(count));
  }
  out[i] = average;
}

void WriteSums(const kst_context& context, const StateRange& states, const kst_type& type,
               kst_output& out) {
  const auto counts = DeviceArray<ResultCounts>::Zeros(context, 1);
  if (type.id != KST_TYPE_FLOAT) {
    Launch(context, states.n, CountOverflows, states, SumBounds::Of(type), counts.data());
  }
  WriteWords(context, states, 1, type.width / sizeof(Word64), out);
  if (WriteNulls(context, states, 1, counts, out).n_overflows == 0) return;
  throw Error(KST_INVALID,
              "overflow: a sum does not fit in " + (type.id == KST_TYPE_DECIMAL
                                                        ? std::to_string(type.precision) + " digits"
                                                        : std::string("64 bits")));
}

template <class Total>
class Totals final : public AggregateStates {
 public:
  explicit Totals(const AggregateTypes& types) : types_(&types) {}

  void Update(const kst_context& context, const kst_batch& arguments,
              const kst_grouped_rows& rows) override {
    const Scope scope(context, "keyseat aggregate");
    Add(context, ColumnReader(context, *types_->argument(), arguments, 0), {}, rows);
  }

  void Merge(const kst_context& context, const kst_batch& partials,
             const kst_grouped_rows& rows) override {
    const Scope scope(context, "keyseat aggregate merge");
    const ColumnReader column(context, types_->partial_type(), partials, 0);
    if (is_sum()) return Add(context, column, {}, rows);
    ColumnReader counts = column.Field(1);
    Add(context, column.Field(0), PartialField<Word64>::Of(counts), rows);
  }

  void Finish(const kst_context& context, uint32_t first, uint32_t n, kst_output& out) override {
    const Scope scope(context, "keyseat aggregate finish");
    const StateRange states = states_.Range(first, n);
    if (is_sum()) return WriteSums(context, states, types_->result_type(), out);
    StartOutput(out, n);
    Launch(context, n, WriteAverages, states, UnitOf(*types_->argument()),
           Prepare<double>(context, out.values, n));
    WriteNulls(context, states, 1, out);
  }

  void ExportPartials(const kst_context& context, uint32_t first, uint32_t n,
                      kst_output& out) override {
    const Scope scope(context, "keyseat aggregate partials");
    const StateRange states = states_.Range(first, n);
    WriteWords(context, states, 1, states.stride - 1, is_sum() ? out : out.children[0]);
    if (is_sum()) return WriteNulls(context, states, 1, out);
    WriteWords(context, states, 0, 1, out.children[1]);
    StartOutput(out, n);
  }

 private:
  bool is_sum() const { return types_->kind() == AggregateKind::kSum; }

  void Add(const kst_context& context, ColumnReader values, const PartialField<Word64>& counts,
           const kst_grouped_rows& rows) {
    states_.Add(context, Addends<Total>{FixedValues::Of(values), counts}, values.n_rows(), rows);
  }

  const AggregateTypes* types_;
  StateArray<Total> states_;
};

struct SumKernel : AggregateTypes {
  explicit SumKernel(const Binding& binding) : AggregateTypes(binding) {
    if (kind() != AggregateKind::kSum && kind() != AggregateKind::kAvg) {
      PassOver("it computes sum and avg");
    }
  }

  std::unique_ptr<AggregateStates> NewStates(const kst_context& /*context*/) const {
    if (argument()->id == KST_TYPE_FLOAT) return std::make_unique<Totals<FloatTotal>>(*this);
    if (argument()->width <= 8) return std::make_unique<Totals<ExactTotal<2>>>(*this);
    if (argument()->width == 16) return std::make_unique<Totals<ExactTotal<3>>>(*this);
    return std::make_unique<Totals<ExactTotal<5>>>(*this);
  }
};

}  // namespace

void AddSums(PluginBuilder& plugin) {
  plugin.Add<AggregateOperation<SumKernel>>(AggregateSpec("sum_words", "(any?)"));
}

}  // namespace keyseat::cuda
