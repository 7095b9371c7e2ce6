// var_samp and stddev_samp. Atomics can only add, and sums of squares cancel badly unless they are
// taken around the mean. So a batch takes two passes: the first finds each group's mean in the
// batch, and the second adds up the distances from it. The formula of Chan, Golub and LeVeque then
// merges that into the group's state.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <memory>

#include "plugins/cuda/group/arguments.cuh"
#include "plugins/cuda/group/kernels.h"
#include "plugins/cuda/group/states.cuh"

namespace keyseat::cuda {
namespace {

// As in a partial state.
struct Moments {
  Word64 count;
  double mean;
  double m2;
};

struct MomentsOfNumbers {
  __device__ Moments operator[](uint32_t i) const {
    const int64_t position = values.positions(i);
    if (position < 0) return {};
    return {1, is_float ? values.FloatAt(position) : values.IntegerAsDouble(position) / unit, 0};
  }

  FixedValues values;
  double unit;
  bool is_float;
};

struct PartialMoments {
  __device__ Moments operator[](uint32_t i) const { return {counts[i], means[i], m2s[i]}; }

  PartialField<Word64> counts;
  PartialField<double> means;
  PartialField<double> m2s;
};

// The first pass.
struct RoughMean {
  // The sum is scaled down by this, so that it cannot overflow.
  static constexpr double kScale = 0x1p-64;

  __device__ void Add(const RoughMean& other) {
    count += other.count;
    scaled_sum += other.scaled_sum;
    sample = std::max(sample, other.sample);
  }
  __device__ void AddTo(RoughMean* state) const {
    atomicAdd(&state->count, count);
    atomicAdd(&state->scaled_sum, scaled_sum);
    if (Peek(&state->sample) < sample) atomicMax(&state->sample, sample);
  }

  // A value that is within rounding of the mean takes its place. Equal values are then at a
  // distance of exactly zero, where the square of a rounding error could overflow.
  __device__ double Center() const {
    const double mean = scaled_sum / (static_cast<double>(count) * kScale);
    const auto value = std::bit_cast<double>(sample);
    return std::fabs(mean - value) <= std::fabs(value) * 0x1p-40 ? value : mean;
  }

  Word64 count;
  double scaled_sum;
  Word64 sample;  // the bits of one of the values
};

// The second pass. The sum of the distances corrects the center.
struct Distances {
  __device__ void Add(const Distances& other) {
    count += other.count;
    sum += other.sum;
    squares += other.squares;
  }
  __device__ void AddTo(Distances* state) const {
    atomicAdd(&state->count, count);
    atomicAdd(&state->sum, sum);
    atomicAdd(&state->squares, squares);
  }

  Word64 count;
  double sum;
  double squares;
};

template <class Rows>
struct FirstPass {
  __device__ RoughMean operator()(uint32_t i, uint32_t /*group*/) const {
    const Moments row = rows[i];
    if (row.count == 0) return {};
    return {row.count, row.mean * (static_cast<double>(row.count) * RoughMean::kScale),
            std::bit_cast<Word64>(row.mean)};
  }

  Rows rows;
};

template <class Rows>
struct SecondPass {
  __device__ Distances operator()(uint32_t i, uint32_t group) const {
    const Moments row = rows[i];
    if (row.count == 0) return {};
    const double distance = row.mean - means[group].Center();
    const double sum = distance * static_cast<double>(row.count);
    return {row.count, sum, row.m2 + (sum * distance)};
  }

  Rows rows;
  const RoughMean* means;
};

// It leaves the states of the two passes empty again.
__global__ void __launch_bounds__(kBlockThreads, kWideBlocks)
    MergeMoments(TouchedGroups touched, RoughMean* means, Distances* distances, Moments* states) {
  uint32_t group = 0;
  const Word64 count = touched.TakeCount(distances, group);
  if (count == 0) return;
  Distances& batch = distances[group];
  const auto weight = static_cast<double>(count);
  const double center = means[group].Center();
  const double correction = batch.sum / weight;
  const double excess = batch.sum * correction;
  // Squares that have overflowed stay infinite, and NaN stays NaN.
  double m2 = std::isinf(batch.squares) ? batch.squares : batch.squares - excess;
  if (m2 < 0) m2 = 0;
  means[group] = {};
  batch.sum = batch.squares = 0;

  Moments& state = states[group];
  if (state.count == 0) {
    state = {count, center + correction, m2};
    return;
  }
  const double distance = (center - state.mean) + correction;
  const double step = distance * (weight / static_cast<double>(state.count + count));
  state = {state.count + count, state.mean + step,
           state.m2 + m2 + (distance * step * static_cast<double>(state.count))};
}

__global__ void WriteVariances(StateRange states, bool takes_root, double* out) {
  const uint64_t i = ThreadIndex();
  if (i >= states.n) return;
  const Word64 count = states.CountAt(i);
  const double variance =
      count < 2 ? 0 : std::bit_cast<double>(states.At(i, 2)) / static_cast<double>(count - 1);
  out[i] = takes_root ? std::sqrt(variance) : variance;
}

class Variances final : public AggregateStates {
 public:
  explicit Variances(const AggregateTypes& types) : types_(&types) {}

  void Update(const kst_context& context, const kst_batch& arguments,
              const kst_grouped_rows& rows) override {
    const Scope scope(context, "keyseat aggregate");
    const kst_type& type = *types_->argument();
    ColumnReader column(context, type, arguments, 0);
    Add(context, MomentsOfNumbers{FixedValues::Of(column), UnitOf(type), type.id == KST_TYPE_FLOAT},
        arguments.n_rows, rows);
  }

  void Merge(const kst_context& context, const kst_batch& partials,
             const kst_grouped_rows& rows) override {
    const Scope scope(context, "keyseat aggregate merge");
    const ColumnReader column(context, types_->partial_type(), partials, 0);
    ColumnReader counts = column.Field(0);
    ColumnReader means = column.Field(1);
    ColumnReader m2s = column.Field(2);
    Add(context,
        PartialMoments{PartialField<Word64>::Of(counts), PartialField<double>::Of(means),
                       PartialField<double>::Of(m2s)},
        partials.n_rows, rows);
  }

  void Finish(const kst_context& context, uint32_t first, uint32_t n, kst_output& out) override {
    const Scope scope(context, "keyseat aggregate finish");
    const StateRange states = states_.Range(first, n);
    StartOutput(out, n);
    Launch(context, n, WriteVariances, states, types_->kind() == AggregateKind::kDeviation,
           Prepare<double>(context, out.values, n));
    WriteNulls(context, states, 2, out);
  }

  void ExportPartials(const kst_context& context, uint32_t first, uint32_t n,
                      kst_output& out) override {
    const Scope scope(context, "keyseat aggregate partials");
    const StateRange states = states_.Range(first, n);
    StartOutput(out, n);
    for (uint32_t k = 0; k < states.stride; ++k) WriteWords(context, states, k, 1, out.children[k]);
  }

 private:
  template <class Rows>
  void Add(const kst_context& context, const Rows& moments, uint32_t n,
           const kst_grouped_rows& rows) {
    states_.Reserve(context, rows);
    means_.Reserve(context, rows);
    distances_.Reserve(context, rows);
    means_.AddReserved(context, FirstPass<Rows>{moments}, n, rows);
    distances_.AddReserved(context, SecondPass<Rows>{moments, means_.data()}, n, rows);
    const auto touched = TouchedGroups::Of(n, rows);
    Launch(context, touched.n, MergeMoments, touched, means_.data(), distances_.data(),
           states_.data());
  }

  const AggregateTypes* types_;
  StateArray<Moments> states_;
  StateArray<RoughMean> means_;  // this and the next are empty between calls
  StateArray<Distances> distances_;
};

struct VarianceKernel : AggregateTypes {
  explicit VarianceKernel(const Binding& binding) : AggregateTypes(binding) {
    if (kind() < AggregateKind::kVariance) PassOver("it computes var_samp and stddev_samp");
  }

  std::unique_ptr<AggregateStates> NewStates(const kst_context& /*context*/) const {
    return std::make_unique<Variances>(*this);
  }
};

}  // namespace

void AddVariances(PluginBuilder& plugin) {
  plugin.Add<AggregateOperation<VarianceKernel>>(AggregateSpec("variance_two_pass", "(any?)"));
}

}  // namespace keyseat::cuda
