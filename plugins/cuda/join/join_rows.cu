// The steps by which the library makes every kind of join out of key-equal pairs.
// Its twin is plugins/reference/join/join_rows.cc.
#include <algorithm>
#include <cstdint>
#include <mutex>
#include <type_traits>
#include <vector>

#include "keyseat/plugin.cuh"
#include "plugins/cuda/common/primitives.h"
#include "plugins/cuda/join/row_numbers.cuh"
#include "plugins/cuda/join/settings.cuh"

namespace keyseat::cuda::lean {
namespace {

// A kernel that ends in one atomic for each warp has at most so many blocks, which loop.
constexpr uint64_t kReducingBlocks = 1024;

uint64_t ReducingBlocks(uint64_t n) { return std::min(CeilDiv(n, kBlockThreads), kReducingBlocks); }

// The first item of this thread's block in each turn is below n, so that whole warps take a turn.
template <class Visit>
__device__ void ForEachTurn(uint64_t n, Visit visit) {
  const uint64_t stride = uint64_t{gridDim.x} * kBlockThreads;
  for (uint64_t i = ThreadIndex(); i - threadIdx.x < n; i += stride) visit(i);
}

__device__ void AddUp(Word64* total, uint32_t value) {
  const uint32_t sum = WarpInclusiveSum(value);
  if (Lane() == kWarpThreads - 1 && sum != 0) atomicAdd(total, Word64{sum});
}

__global__ void FindNumberEnd(RowNumbers number_of, uint32_t n, Word64* end) {
  Word64 most = 0;
  ForEachTurn(n, [&](uint64_t i) {
    if (i < n) most = std::max(most, Word64{number_of(i)} + 1);
  });
  WarpAtomicMax(end, most);
}

__global__ void FlagNulls(Positions positions, uint32_t n, uint8_t* flags) {
  const uint64_t i = ThreadIndex();
  if (i < n && positions(static_cast<uint32_t>(i)) < 0) flags[i] = 1;
}

// `null_flags` and `n_nulls` are both null if no key can be.
__global__ void ResetStates(RowNumbers number_of, uint32_t n, const uint8_t* null_flags,
                            uint8_t* states, Word64* n_nulls) {
  uint32_t found = 0;
  ForEachTurn(n, [&](uint64_t i) {
    if (i >= n) return;
    const bool is_null = null_flags != nullptr && null_flags[i] != 0;
    states[number_of(i)] = is_null ? KST_ROW_NULL_KEY : KST_ROW_UNMATCHED;
    found += is_null ? 1 : 0;
  });
  if (n_nulls != nullptr) AddUp(n_nulls, found);
}

// Threads that meet at one state all write the same.
__global__ void WriteStates(const uint32_t* rows, uint32_t n, uint32_t first_row, uint8_t to,
                            uint8_t* states) {
  if (ThreadIndex() >= n) return;
  uint8_t& state = states[rows[ThreadIndex()] - first_row];
  if (state < to) state = to;
}

// What a compaction keeps: Outcome(i) is KST_ROW_SKIP, or else goes to Write with the item's place.
struct RowPicker {
  __device__ uint32_t RowOf(uint32_t i) const {
    return selection == nullptr ? first + i : selection[first + i];
  }
  __device__ uint8_t Outcome(uint32_t i) const {
    return static_cast<uint8_t>(outcomes >> (8 * states[RowOf(i)]));
  }
  __device__ void Write(uint32_t i, uint8_t outcome, uint32_t place) const {
    rows[place] = first_row + RowOf(i);
    if (partners != nullptr) partners[place] = KST_NO_ROW;
    if (marks != nullptr) marks[place] = outcome;
  }

  const uint32_t* selection;
  const uint8_t* states;
  uint64_t outcomes;
  uint32_t first;
  uint32_t first_row;
  uint32_t* rows;
  uint32_t* partners;
  uint8_t* marks;
};

struct PairPicker {
  __device__ uint8_t Outcome(uint32_t i) const { return BitAt(bits, i) ? 0 : KST_ROW_SKIP; }
  __device__ void Write(uint32_t i, uint8_t /*outcome*/, uint32_t place) const {
    kept[place] = {probe_rows[i], build_rows[i]};
  }

  const uint8_t* bits;
  const uint32_t* probe_rows;
  const uint32_t* build_rows;
  uint2* kept;
};

// One more block than the items need writes the zero that becomes the total.
template <class Picker>
__global__ void CountPicked(Picker picker, uint32_t n, uint32_t* counts) {
  const uint64_t i = ThreadIndex();
  const int count =
      __syncthreads_count(i < n && picker.Outcome(static_cast<uint32_t>(i)) != KST_ROW_SKIP);
  if (threadIdx.x == 0) counts[blockIdx.x] = count;
}

template <class Picker>
__global__ void WritePicked(Picker picker, uint32_t n, const uint32_t* starts) {
  const auto i = static_cast<uint32_t>(ThreadIndex());
  const uint8_t outcome = ThreadIndex() < n ? picker.Outcome(i) : KST_ROW_SKIP;
  uint32_t total = 0;
  const uint32_t before = BlockExclusiveSum<uint32_t>(outcome == KST_ROW_SKIP ? 0 : 1, total);
  if (outcome != KST_ROW_SKIP) picker.Write(i, outcome, starts[blockIdx.x] + before);
}

template <class Picker>
uint32_t Pick(const kst_context& context, const Picker& picker, uint32_t n) {
  if (n == 0) return 0;
  const uint64_t n_blocks = CeilDiv(n, kBlockThreads);
  const DeviceArray<uint32_t> starts(context, n_blocks + 1);
  LaunchBlocks(context, n_blocks + 1, CountPicked<Picker>, picker, n, starts.data());
  ExclusiveSum(context, starts.data(), n_blocks + 1);
  LaunchBlocks(context, n_blocks, WritePicked<Picker>, picker, n, starts.data());
  return ReadBack(context, starts.data() + n_blocks);
}

__global__ void SplitPairs(const uint2* pairs, uint32_t n, uint32_t* probe_rows,
                           uint32_t* build_rows) {
  if (ThreadIndex() >= n) return;
  const uint2 pair = pairs[ThreadIndex()];
  probe_rows[ThreadIndex()] = pair.x;
  build_rows[ThreadIndex()] = pair.y;
}

template <class T>
__global__ void PackBits(const T* values, uint32_t n, uint32_t clear, uint8_t* bits,
                         Word64* n_clear) {
  uint32_t found = 0;
  ForEachTurn(n, [&](uint64_t i) {
    const bool is_clear = i < n && values[i] == clear;
    WriteBit(bits, i, n, !is_clear);
    found += is_clear ? 1 : 0;
  });
  AddUp(n_clear, found);
}

// Adding it puts values in the order of unsigned words.
template <class T>
constexpr Word64 kBias = std::is_signed_v<T> ? Word64{1} << 63 : 0;

template <class T>
__global__ void FindExtremes(Positions positions, const T* values, uint32_t n,
                             WordRange* extremes) {
  WordRange found = {};
  ForEachTurn(n, [&](uint64_t i) {
    const int64_t position = i < n ? positions(static_cast<uint32_t>(i)) : -1;
    if (position < 0) return;
    found.Include(static_cast<Word64>(values[position]) + kBias<T>);
  });
  WarpAtomicMax(&extremes->greatest, found.greatest);
  WarpAtomicMax(&extremes->least_inverted, found.least_inverted);
}

template <class T>
void Widen(const kst_context& context, ColumnReader& reader, kst_key_range& range) {
  const auto found = Reduce<WordRange>(context, ReducingBlocks(reader.n_rows()), FindExtremes<T>,
                                       reader.positions(), reader.values<T>(), reader.n_rows());
  if (found.greatest == 0 && found.least_inverted == 0) return;
  const auto least = static_cast<T>(~found.least_inverted - kBias<T>);
  const auto most = static_cast<T>(found.greatest - kBias<T>);
  if (range.has_values == 0 || least < static_cast<T>(range.min)) range.min = +least;
  if (range.has_values == 0 || most > static_cast<T>(range.max)) range.max = +most;
  range.has_values = 1;
}

// A byte for each row, set if a key that equals nothing is null. Empty if none can be.
DeviceArray<uint8_t> NullFlags(const kst_context& context, TypeList types,
                               const std::vector<bool>& nulls_equal, const kst_batch& keys) {
  DeviceArray<uint8_t> flags;
  for (size_t c = 0; c < types.size() && keys.n_rows != 0; ++c) {
    if (nulls_equal[c]) continue;
    const ColumnReader reader(context, *types[c], keys, c);
    const Positions& positions = reader.positions();
    if (!MayBeNull(positions, keys)) continue;
    if (flags.size() == 0) flags = DeviceArray<uint8_t>::Zeros(context, keys.n_rows);
    Launch(context, keys.n_rows, FlagNulls, positions, keys.n_rows, flags.data());
  }
  return flags;
}

class JoinRows {
 public:
  explicit JoinRows(const Binding& binding)
      : types_(binding.columns()), nulls_equal_(binding.nulls_equal()) {}

  void NumberEnd(const kst_context& context, const kst_batch& keys, uint32_t first_row,
                 const uint32_t* row_numbers, uint64_t* end) const {
    *end = keys.n_rows == 0 ? 0 : uint64_t{first_row} + keys.n_rows;
    if (keys.n_rows == 0 || (keys.selection == nullptr && row_numbers == nullptr)) return;
    const Scope scope(context, "keyseat join_rows number_end");
    *end = Reduce<Word64>(context, ReducingBlocks(keys.n_rows), FindNumberEnd,
                          RowNumbers{keys.selection, row_numbers, first_row}, keys.n_rows);
  }

  void Reset(const kst_context& context, const kst_batch& keys, uint32_t first_row,
             const uint32_t* row_numbers, uint8_t* states, uint64_t* null_rows) const {
    const Scope scope(context, "keyseat join_rows reset");
    const DeviceArray<uint8_t> flags = NullFlags(context, types_, nulls_equal_, keys);
    const auto count = DeviceArray<Word64>::Zeros(context, flags.size() == 0 ? 0 : 1);
    LaunchBlocks(context, ReducingBlocks(keys.n_rows), ResetStates,
                 {keys.selection, row_numbers, first_row}, keys.n_rows, flags.data(), states,
                 count.data());
    *null_rows = count.size() == 0 ? 0 : ReadBack(context, count.data());
  }

  // A GPU has no atomics on bytes, so updates are serialised: one that had read a state could
  // otherwise overwrite a higher state that another wrote meanwhile.
  void UpdateStates(const kst_context& context, const uint32_t* rows, uint32_t n,
                    uint32_t first_row, uint8_t to, uint8_t* states) const {
    const Scope scope(context, "keyseat join_rows update_states");
    const std::scoped_lock lock(updating_);
    Launch(context, n, WriteStates, rows, n, first_row, to, states);
    Synchronize(context);
  }

  void Select(const kst_context& context, const kst_row_scan& scan, uint32_t* rows,
              uint32_t* partners, uint8_t* marks, uint64_t* count) const {
    const Scope scope(context, "keyseat join_rows select");
    const RowPicker picker = {scan.selection, scan.states,    Load<uint64_t>(scan.outcomes),
                              scan.first,     scan.first_row, rows,
                              partners,       marks};
    *count = Pick(context, picker, scan.n_rows);
  }

  void Compact(const kst_context& context, const uint8_t* bits, kst_pairs& pairs) const {
    const Scope scope(context, "keyseat join_rows compact");
    if (pairs.count > UINT32_MAX) throw Error(KST_UNSUPPORTED, "too many pairs for one step");
    const auto n = static_cast<uint32_t>(pairs.count);
    const DeviceArray<uint2> kept(context, n);
    const uint32_t n_kept =
        Pick(context, PairPicker{bits, pairs.probe_rows, pairs.build_rows, kept.data()}, n);
    if (n_kept == n) return;
    Launch(context, n_kept, SplitPairs, kept.data(), n_kept, pairs.probe_rows, pairs.build_rows);
    pairs.count = n_kept;
  }

  void ToBits(const kst_context& context, const void* values, uint32_t width, uint32_t n,
              uint32_t clear, uint8_t* bits, uint64_t* n_clear) const {
    const Scope scope(context, "keyseat join_rows to_bits");
    const auto pack = [&]<class T>(const T* typed) {
      return Reduce<Word64>(context, ReducingBlocks(n), PackBits<T>, typed, n, clear, bits);
    };
    *n_clear = width == 1 ? pack(static_cast<const uint8_t*>(values))
                          : pack(static_cast<const uint32_t*>(values));
  }

  void WidenRange(const kst_context& context, const kst_batch& keys, uint64_t column,
                  kst_key_range& range) const {
    const Scope scope(context, "keyseat join_rows widen_range");
    ColumnReader reader(context, *types_[column], keys, column);
    WithInteger(reader.type(), [&]<class T>() { Widen<T>(context, reader, range); });
  }

 private:
  TypeList types_;
  std::vector<bool> nulls_equal_;
  mutable std::mutex updating_;
};

}  // namespace
}  // namespace keyseat::cuda::lean

void keyseat::cuda::AddJoinRows(PluginBuilder& plugin) {
  plugin.Add<JoinRowsOperation<lean::JoinRows>>(OnGpu("join_rows", "(any?...)", "nulls_equal"));
}
