// The part of a table and its cursors that is the same for every shape. A shape copies keys, gives
// each row an entry, and finds the entry of a probe row.
#ifndef KEYSEAT_PLUGINS_CUDA_JOIN_TABLE_CUH_
#define KEYSEAT_PLUGINS_CUDA_JOIN_TABLE_CUH_

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "plugins/cuda/join/matches.cuh"
#include "plugins/cuda/join/row_numbers.cuh"
#include "plugins/cuda/join/stream_memory.cuh"

namespace keyseat::cuda {

namespace lean {

// The lanes of a warp that have one entry, which one atomic serves however hot the key is.
struct Peers {
  __device__ explicit Peers(uint32_t entry) : lanes(__match_any_sync(kWholeWarp, entry)) {}
  __device__ uint32_t size() const { return __popc(lanes); }
  __device__ uint32_t rank() const { return __popc(lanes & ((1U << Lane()) - 1)); }
  __device__ int leader() const { return __ffs(static_cast<int>(lanes)) - 1; }

  uint32_t lanes;
};

static __global__ void CountRuns(const uint32_t* entries, uint32_t n, uint32_t* counts) {
  const uint64_t place = ThreadIndex();
  const uint32_t entry = place < n ? entries[place] : KST_NO_ROW;
  const Peers peers(entry);
  if (entry != KST_NO_ROW && peers.rank() == 0) atomicAdd(counts + entry, peers.size());
}

static __global__ void FillRuns(const uint32_t* entries, uint32_t n, RowNumbers numbers,
                                uint32_t* ends, uint32_t* rows) {
  const uint64_t place = ThreadIndex();
  const uint32_t entry = place < n ? entries[place] : KST_NO_ROW;
  const Peers peers(entry);
  uint32_t first = 0;
  if (entry != KST_NO_ROW && peers.rank() == 0) first = atomicAdd(ends + entry, peers.size());
  first = __shfl_sync(kWholeWarp, first, peers.leader());
  if (entry != KST_NO_ROW) rows[first + peers.rank()] = numbers(static_cast<uint32_t>(place));
}

}  // namespace lean

// The rows of each distinct key, side by side.
//
// A table counts its rows by place, from 0. Every shape maps a key to its entry, which is the place
// of one of the rows that have the key.

// The result of indexing a table's rows.
struct Entries {
  const char* shape;
  DeviceArray<uint32_t> by_place;  // KST_NO_ROW for a row that matches nothing
  RowNumbers numbers;              // by place
  uint32_t n_distinct;
};

class Runs {
 public:
  // An entry's rows are `numbers` from starts[entry] up to starts[entry + 1]. Without `starts` it
  // has the one row numbers(entry).
  struct View {
    const uint32_t* starts;
    RowNumbers numbers;
    uint32_t longest;  // no run has more rows
  };

  static constexpr uint64_t MemoryBound(uint64_t n) {
    return ((2 * n) + 1 + PrefixSumLength(n)) * sizeof(uint32_t);
  }

  // `n_kept` of the rows have an entry. It allocates all that it will need.
  Runs(const kst_context& context, Entries entries, uint32_t n_kept)
      : n_places_(static_cast<uint32_t>(entries.by_place.size())),
        longest_(n_kept - entries.n_distinct + 1),
        numbers_(entries.numbers) {
    if (longest_ == 1) return;
    entries_ = std::move(entries.by_place);
    starts_ = DeviceArray<uint32_t>(context, 1 + PrefixSumLength(n_places_));
    rows_ = DeviceArray<uint32_t>(context, n_kept);
    ready_.emplace().Record(StreamOf(context));
  }

  uint32_t n_places() const { return n_places_; }
  View OneRowEach() const { return {nullptr, numbers_, 1}; }

  // The first call groups the rows, so semi and anti joins never pay for that. From any stream.
  View AllRows(const kst_context& context) {
    if (!ready_) return OneRowEach();
    const std::scoped_lock lock(mutex_);
    ready_->HoldBack(StreamOf(context));
    if (!is_grouped_) {
      // Filling a run moves its start to its end, which is the next one's start.
      uint32_t* ends = starts_.data() + 1;
      FillBytes(context, starts_.data(), 0, (size_t{n_places_} + 1) * sizeof(uint32_t));
      Launch(context, n_places_, lean::CountRuns, entries_.data(), n_places_, ends);
      PrefixSum(context, ends, n_places_);
      Launch(context, n_places_, lean::FillRuns, entries_.data(), n_places_, numbers_, ends,
             rows_.data());
      ready_->Record(StreamOf(context));
      is_grouped_ = true;
    }
    return {starts_.data(), {.listed = rows_.data()}, longest_};
  }

 private:
  uint32_t n_places_;
  uint32_t longest_;
  RowNumbers numbers_;
  // The rest is needed only if a key repeats.
  DeviceArray<uint32_t> entries_;
  DeviceArray<uint32_t> starts_;
  DeviceArray<uint32_t> rows_;
  std::mutex mutex_;
  std::optional<Event> ready_;
  bool is_grouped_ = false;
};

// Maps a probe row's entry, or KST_NO_ROW, to its run of partners under one match mode.
struct MatchRule {
  __device__ Run operator()(uint32_t entry) const {
    if (entry == KST_NO_ROW) return {KST_NO_ROW, gives_unmatched ? 1U : 0U};
    if (!gives_matched || (given != nullptr && !IsFirstToGive(entry))) return {0, 0};
    if (starts == nullptr) return {entry, 1};
    return {starts[entry], starts[size_t{entry} + 1] - starts[entry]};
  }

  __device__ bool IsFirstToGive(uint32_t entry) const {
    uint32_t* word = given + (entry / 32);
    const uint32_t bit = 1U << (entry % 32);
    return (Peek(word) & bit) == 0 && (atomicOr(word, bit) & bit) == 0;
  }

  const uint32_t* starts;
  uint32_t* given;  // for KST_MATCH_NEW, a bit for each entry
  bool gives_matched;
  bool gives_unmatched;
};

template <class Lookup>
struct RuledLookup {
  __device__ Run operator()(uint32_t i) const { return rule(lookup(i)); }
  Lookup lookup;
  MatchRule rule;
};

// Starts a cursor on one batch.
struct Matcher {
  // `lookup` is a device functor from the index of a row to its entry, or to KST_NO_ROW.
  template <class Lookup>
  void Start(const kst_context& context, const Lookup& lookup) const {
    matches->Start(context, batch, RuledLookup<Lookup>{lookup, rule});
  }

  Matches* matches;
  Matches::Batch batch;
  MatchRule rule;
};

// A Lookup of entries that an earlier launch found.
struct FoundEntries {
  __device__ uint32_t operator()(uint32_t i) const {
    const int64_t position = positions(i);
    return position < 0 ? KST_NO_ROW : entries[position - first_position];
  }

  const uint32_t* entries;
  Positions positions = EveryRow();
  int64_t first_position = 0;
};

class Table : public JoinTable {
 public:
  explicit Table(const kst_context& context) : memory_(context) {}

  ~Table() override {
    const CurrentDevice device(memory_.device_id());
    runs_.reset();
  }

  void Append(const kst_context& context, const kst_batch& keys, uint32_t first_row,
              const uint32_t* row_numbers) final {
    ThrowIfCancelled(context);
    if (keys.n_rows == 0) return;
    const StreamMemory::Use use(memory_, context, "keyseat join append");
    const uint32_t n_null = Stage(use.context(), keys, {keys.selection, row_numbers, first_row});
    const std::scoped_lock lock(mutex_);
    n_rows_ += keys.n_rows;
    n_null_rows_ += n_null;
  }

  void Finish(const kst_context& context) final {
    ThrowIfCancelled(context);
    if (n_rows_ > UINT32_MAX) {
      throw Error(KST_UNSUPPORTED, "a build holds at most 2^32 - 1 rows; partition the input");
    }
    const StreamMemory::Use use(memory_, context, "keyseat join finish");
    use.FollowOthers();
    Entries entries = Index(use.context());
    const char* shape = entries.shape;
    const uint32_t n_distinct = entries.n_distinct;
    runs_ = std::make_unique<Runs>(use.context(), std::move(entries), n_kept());
    DropStaged();
    const std::scoped_lock lock(mutex_);
    shape_ = shape;
    n_distinct_ = n_distinct;
  }

  void Describe(kst_build_info& info) const noexcept final {
    const std::scoped_lock lock(mutex_);
    info.bytes = memory_.bytes_held();
    info.rows = n_rows_;
    info.null_rows = n_null_rows_;
    info.distinct_keys = n_distinct_;
    info.shape = shape_;
  }

  std::unique_ptr<JoinCursor> NewCursor(const kst_context& context) const final;

 protected:
  // Copies some keys, or fails without a trace. Returns how many match nothing because of a null.
  // Many threads may call it at once.
  virtual uint32_t Stage(const kst_context& context, const kst_batch& keys,
                         const RowNumbers& numbers) = 0;
  // Its last work on the stream is a wait. It may be called again, until DropStaged has been.
  virtual Entries Index(const kst_context& context) = 0;
  virtual void DropStaged() noexcept {}
  virtual void Match(const kst_context& context, const kst_batch& keys,
                     const Matcher& matcher) const = 0;

  // For Index.
  uint64_t n_rows() const { return n_rows_; }
  uint32_t n_kept() const { return static_cast<uint32_t>(n_rows_ - n_null_rows_); }

 private:
  class Cursor;

  mutable StreamMemory memory_;
  mutable std::mutex mutex_;
  uint64_t n_rows_ = 0;
  uint64_t n_null_rows_ = 0;
  uint64_t n_distinct_ = 0;
  const char* shape_ = "";
  std::unique_ptr<Runs> runs_;
};

class Table::Cursor final : public JoinCursor {
 public:
  Cursor(const Table& table, const kst_context& context)
      : table_(&table), memory_(context, table.memory_) {}

  void Start(const kst_context& context, const kst_batch& keys, uint32_t first_row,
             kst_match_mode mode) override {
    memory_.Run(context, "keyseat join start", [&](const kst_context& own) {
      matches_.SkipRest();
      Matcher matcher = MatcherFor(own, mode);
      matcher.batch.n_rows = keys.n_rows;
      matcher.batch.probe = {.selection = keys.selection, .first_row = first_row};
      if (keys.n_rows != 0) table_->Match(own, keys, matcher);
      is_giving_ = mode == KST_MATCH_NEW;
    });
  }

  void Next(const kst_context& context, kst_pairs& pairs) override {
    NextMarking(context, pairs, nullptr);
  }

  void NextMarking(const kst_context& context, kst_pairs& pairs, uint8_t* build_states) override {
    memory_.Run(context, "keyseat join next",
                [&](const kst_context& own) { matches_.Next(own, pairs, build_states); });
    if (is_giving_ && pairs.finished != 0) gave_all_marked_ = true;
  }

  uint64_t Count(const kst_context& context) override {
    const uint64_t count = memory_.Run(context, "keyseat join count", [&](const kst_context& own) {
      return matches_.Remaining(own);
    });
    matches_.SkipRest();
    is_giving_ = false;
    return count;
  }

 private:
  Matcher MatcherFor(const kst_context& context, kst_match_mode mode) {
    is_giving_ = false;
    const bool gives_all =
        mode == KST_MATCH_ALL || mode == KST_MATCH_NEW || mode == KST_MATCH_OUTER;
    if (!gives_all && mode != KST_MATCH_FIRST && mode != KST_MATCH_NONE) {
      throw Error(KST_INVALID, "the table does not serve match mode " + std::to_string(mode));
    }
    Runs& runs = *table_->runs_;
    const Runs::View view = gives_all ? runs.AllRows(context) : runs.OneRowEach();
    const bool gives_matched = mode != KST_MATCH_NONE;
    return {&matches_,
            {0, {}, view.numbers, gives_matched ? view.longest : 0},
            {view.starts, mode == KST_MATCH_NEW ? GivenEntries(context) : nullptr, gives_matched,
             mode == KST_MATCH_OUTER || mode == KST_MATCH_NONE}};
  }

  uint32_t* GivenEntries(const kst_context& context) {
    if (!std::exchange(gave_all_marked_, false)) {
      given_.Reset(context, CeilDiv(table_->runs_->n_places(), 32));
      FillBytes(context, given_.data(), 0, given_.size() * sizeof(uint32_t));
    }
    return given_.data();
  }

  const Table* table_;
  CursorMemory memory_;
  Matches matches_;
  DeviceArray<uint32_t> given_;
  bool is_giving_ = false;        // a batch in KST_MATCH_NEW
  bool gave_all_marked_ = false;  // so that `given_` can stay for the next such batch
};

inline std::unique_ptr<JoinCursor> Table::NewCursor(const kst_context& context) const {
  if (runs_ == nullptr) throw Error(KST_INVALID, "the table is not finished");
  return std::make_unique<Cursor>(*this, context);
}

}  // namespace keyseat::cuda

#endif  // KEYSEAT_PLUGINS_CUDA_JOIN_TABLE_CUH_
