#include "keyseat/cpp/join.hpp"

#include "hosts/cases/harness/batches.h"
#include "keyseat/kernel/expr.hpp"

namespace keyseat::cases {
namespace {

// Bounds the product of the sides' rows, where most of their pairs may match.
constexpr uint32_t kMostPairs = 2500;
constexpr uint64_t kMostStates = 1 << 20;

// Each step on a GPU is a launch and a wait, so after every so many of them the capacity doubles.
constexpr uint64_t kStepsAtOneCapacity = 3;

// A benchmark's batch stops after so many steps, or a type with few values, such as bool, would
// give a quadratic number of pairs.
constexpr uint64_t kMostStepsTimed = 4;

// The build rows of each probe row, in order.
using Partners = std::vector<std::vector<uint32_t>>;

bool HasManyValues(const std::string& signature) {
  const kst_type& type = DecodedType(*TypeOf(signature).children[0]);
  const kst_type& stored = *TypeOf(signature).children[0];
  if (&type != &stored && stored.children[0]->width < 4) return false;
  return IsBytes(type) || type.width >= 4;
}

// Both sides have the case's rows. Build keys are drawn with replacement from as many values, and
// 30% of the probe keys come from those. A hot key is in every build row and one probe row.
void AddTypicalSides(Maker& maker, uint32_t n) {
  const std::string keys = maker.test.axis("keys");
  for (const size_t side : {0, 1}) {
    Ids ids = maker.DrawIds(n, n);
    for (uint32_t row = 0; row < n; ++row) {
      if (side == 0 && !maker.Chance(30)) ids[row] += n;
      if (keys == "hot") ids[row] = side == 0 ? row : 0;
    }
    const std::string& signature = maker.signature(side);
    std::vector<Values> columns = maker.Typical(signature, ids, {keys == "dense", 2 * n});
    for (Value& value : columns[0]) {
      if (keys == "prefixed") std::get<std::string>(value.cell).insert(0, 64, 'p');
      if (keys == "null") value = samples::kNull;
    }
    maker.AddBatch("keys", signature, maker.WithNulls(signature, std::move(columns)));
  }
}

void MakeJoin(Maker& maker, uint32_t n_rows) {
  if (maker.is_benchmark()) return AddTypicalSides(maker, n_rows);
  const bool nulls_pile_up = !maker.request.options.empty();
  const bool is_sparse = n_rows > 200 && !nulls_pile_up && HasManyValues(maker.signature(0)) &&
                         HasManyValues(maker.signature(1));
  uint32_t n_build = is_sparse ? n_rows : std::min(n_rows, kMostPairs);
  uint32_t n_probe =
      is_sparse ? n_rows : std::min(maker.Length(), kMostPairs / std::max(n_build, 1U));
  if (maker.Sometimes(2)) std::swap(n_build, n_probe);
  const size_t distinct = is_sparse ? n_rows : maker.OneOf({0, 3, 10, 60, 300});
  const uint64_t seed = maker.Bits();
  for (const size_t side : {0, 1}) {
    const std::string& signature = maker.signature(side);
    std::vector<Values> keys = maker.Columns(signature, std::max(n_build, n_probe), distinct, seed);
    // The sides overlap in part, so that keys of several columns match too.
    for (Values& column : keys) {
      if (side == 0) std::rotate(column.begin(), column.begin() + (n_build / 2), column.end());
      column.resize(side == 0 ? n_probe : n_build);
      if (side == 1 && !is_sparse && n_build > 3) column[n_build - 1] = column[n_build / 2];
    }
    if (side == 0 && n_probe != 0) {
      for (Values& column : keys) column[n_probe - 1] = column[0];
    }
    maker.AddBatch(side == 0 ? "probe" : "build", signature,
                   maker.WithNulls(signature, std::move(keys)));
  }
  maker.test.knobs = {{"capacity", is_sparse ? 2048 : maker.OneOf({1, 3, 17, 64, 2048}), 1},
                      {"appends", maker.OneOf({1, 1, 2, 5}), 1},
                      {"first_build_row", maker.OneOf({0, 7, 4'000'000'000})},
                      {"reversed_row_numbers", maker.Sometimes(4) ? 1U : 0U},
                      {"keys_overwritten", maker.Sometimes(4) ? 1U : 0U},
                      {"first_probe_row", maker.OneOf({0, 100})},
                      {"device_count", maker.Below(2)}};
}

class CheckedJoin {
 public:
  explicit CheckedJoin(Run& run)
      : run_(run),
        functions_(samples::FunctionsOf<kst_join_functions>(run.kernel)),
        probe_(*run.batch()),
        first_row_(run.knob("first_probe_row")) {
    if (!OnCpu(run.context) && run.knob("device_count") != 0) {
      device_count_ = run.Array<uint64_t>(1).data();
    }
    void* made = nullptr;
    run.Call(run.StepOf(&kst_join_functions::table_create, &made));
    table_.reset(made);
    Append();
    WithRetry([&] { run.CallOn(functions_.table_finish, table_.get()); });
    run.CallOn(functions_.cursor_create, table_.get(), &made);
    cursor_.reset(made);
  }

  Values Info() const {
    auto info = internal::Sized<kst_build_info>();
    functions_.table_info(table_.get(), &info);
    const auto is_fixed = [](const kst_type* type) { return IsFixedWidth(*type); };
    if (std::ranges::all_of(Children(TypeOf(run_.test.inputs[1].signature)), is_fixed)) {
      Expect(info.bytes <=
                 functions_.table_bound(samples::StateOf(run_.kernel), &run_.context, info.rows, 0),
             "the table holds more bytes than table_bound says it can");
    }
    // Marks and `unique` rest on these, so they must not depend on the probe side's types.
    return {info.rows, info.null_rows, info.distinct_keys};
  }

  Partners Probe(kst_match_mode mode, uint8_t* build_states = nullptr) {
    Start(mode);
    Partners partners(run_.test.inputs[0].n_stored());
    uint32_t position = 0;
    for (bool finished = false; !finished;) {
      const kst_pairs pairs = Next(build_states);
      for (uint64_t i = 0; i < pairs.count; ++i) {
        const uint32_t row = probe_rows_[i] - first_row_;
        while (position < probe_.n_rows && RowAt(probe_, position) != row) ++position;
        Expect(position < probe_.n_rows,
               "a pair names no row of the probe batch, or is out of order");
        partners[row].push_back(build_rows_[i]);
        Expect(partners[row].size() <=
                   uint64_t{probe_.n_rows} * std::max(run_.test.inputs[1].n_rows, 1U),
               "there are more pairs than the sides can make");
      }
      finished = pairs.finished != 0;
    }
    for (std::vector<uint32_t>& rows : partners) std::ranges::sort(rows);
    return partners;
  }

  uint64_t Count(kst_match_mode mode, bool after_a_step) {
    Start(mode);
    const uint64_t given = after_a_step ? Next().count : 0;
    uint64_t rest = 0;
    run_.CallOn(functions_.cursor_count, cursor_.get(), &rest);
    return given + rest;
  }

 private:
  void Append() {
    const Input& input = run_.test.inputs[1];
    if (run_.knob("keys_overwritten") != 0) own_keys_.emplace(input);
    const kst_batch& whole = own_keys_ ? own_keys_->batch() : run_.staged[1].batch();
    const uint32_t first_row = run_.knob("first_build_row");
    std::span<uint32_t> numbers;
    if (run_.knob("reversed_row_numbers") != 0) numbers = run_.Array<uint32_t>(input.n_stored());
    for (size_t row = 0; row < numbers.size(); ++row)
      numbers[row] = first_row + numbers.size() - 1 - row;
    const uint64_t n_appends = run_.knob("appends");
    for (uint64_t i = 0; i < n_appends; ++i) {
      const RowRange range = PartOf(whole.n_rows, i, n_appends);
      const uint32_t shift = input.selection ? 0 : range.first;
      const BatchSlice keys(whole, range);
      WithRetry([&] {
        run_.CallOn(functions_.table_append, table_.get(), keys.get(), first_row + shift,
                    numbers.empty() ? nullptr : numbers.data() + shift);
      });
    }
    std::ranges::fill(numbers, KST_NO_ROW);
    if (own_keys_) Overwrite(whole);
  }

  void Start(kst_match_mode mode) {
    run_.CallOn(functions_.cursor_start, cursor_.get(), &probe_, first_row_, mode);
    n_steps_ = 0;
    n_left_.reset();
  }

  void ResizeOutputs() {
    uint64_t capacity = run_.knob("capacity");
    if (!OnCpu(run_.context)) capacity <<= std::min<uint64_t>(n_steps_++ / kStepsAtOneCapacity, 8);
    if (capacity == probe_rows_.size()) return;
    probe_rows_ = run_.Array<uint32_t>(capacity);
    build_rows_ = run_.Array<uint32_t>(capacity);
  }

  // Fills in what a step that does not wait leaves out.
  void ReadDeviceCount(kst_pairs& pairs) {
    Expect(pairs.count == 0 && pairs.finished == 0,
           "a step with a device_count set `count` or `finished`");
    Expect(n_left_.value_or(*device_count_) == *device_count_,
           "device_count is not what the step before left over");
    pairs.count = std::min(*device_count_, pairs.capacity);
    n_left_ = *device_count_ - pairs.count;
    pairs.finished = n_left_ == 0U ? 1 : 0;
    *device_count_ = UINT64_MAX;
  }

  kst_pairs Next(uint8_t* build_states = nullptr) {
    ResizeOutputs();
    auto pairs = internal::Sized<kst_pairs>();
    pairs.capacity = probe_rows_.size();
    pairs.probe_rows = run_.OnDevice(probe_rows_.data());
    pairs.build_rows = run_.OnDevice(build_rows_.data());
    pairs.device_count = run_.OnDevice(device_count_);
    if (build_states == nullptr) {
      run_.CallOn(functions_.cursor_next, cursor_.get(), &pairs);
    } else {
      run_.CallOn(functions_.cursor_next_marking, cursor_.get(), &pairs, build_states);
    }
    if (device_count_ != nullptr) ReadDeviceCount(pairs);
    Expect(pairs.count <= probe_rows_.size(), "a step counts more pairs than its capacity");
    Expect(pairs.finished != 0 || pairs.count == probe_rows_.size(),
           "a step neither filled its capacity nor finished the batch");
    return pairs;
  }

  Run& run_;
  const kst_join_functions& functions_;
  const kst_batch& probe_;
  uint32_t first_row_;
  std::span<uint32_t> probe_rows_;
  std::span<uint32_t> build_rows_;
  uint64_t* device_count_ = nullptr;
  uint64_t n_steps_ = 0;            // since the start
  std::optional<uint64_t> n_left_;  // as the last device_count has it
  std::optional<Staged> own_keys_;
  KernelObject table_ = {nullptr, functions_.table_destroy};
  KernelObject cursor_ = {nullptr, functions_.cursor_destroy};
};

Values Listed(const Partners& partners) {
  Values lists;
  for (const auto& rows : partners) lists.emplace_back(Values(rows.begin(), rows.end()));
  return lists;
}

// For the modes in which a kernel may choose among the pairs of `all`.
const Partners& Among(const Partners& some, const Partners& all) {
  for (size_t row = 0; row < some.size(); ++row) {
    for (const uint32_t partner : some[row]) {
      Expect(std::ranges::binary_search(all[row], partner),
             "a mode that gives some of the pairs gave one that is not among them all");
    }
  }
  return some;
}

Values Counts(const Partners& partners, size_t most) {
  Values counts;
  for (const auto& rows : partners) counts.emplace_back(std::min(rows.size(), most));
  return counts;
}

Values BuildRows(const Partners& partners) {
  std::vector<uint32_t> all;
  for (const auto& rows : partners) all.insert(all.end(), rows.begin(), rows.end());
  std::ranges::sort(all);
  return {all.begin(), std::ranges::unique(all).begin()};
}

// KST_NO_ROW for each time that the batch names a row with no partner.
Partners Unmatched(const Input& probe, const Partners& all) {
  Partners unmatched(all.size());
  for (uint32_t i = 0; i < probe.n_rows; ++i) {
    const uint32_t row = probe.selection ? (*probe.selection)[i] : i;
    if (all[row].empty()) unmatched[row].push_back(KST_NO_ROW);
  }
  return unmatched;
}

void ExpectMode(Run& run, CheckedJoin& join, kst_match_mode mode, const char* name,
                const Partners& expected) {
  // A state is found by its row's number, so there is none for the high numbers.
  const uint64_t n_states = run.knob("first_build_row") + run.test.inputs[1].n_stored();
  const bool has_states = n_states <= kMostStates;
  const std::span states = has_states ? run.Array<uint8_t>(n_states) : std::span<uint8_t>();
  std::ranges::fill(states, KST_ROW_UNMATCHED);
  Values expected_states = ValuesOf(states);
  uint64_t n_pairs = 0;
  for (const std::vector<uint32_t>& rows : expected) {
    n_pairs += rows.size();
    for (const uint32_t row : rows) {
      if (row < states.size()) expected_states[row] = uint8_t{KST_ROW_MATCHED};
    }
  }
  const auto answer = [&](const Partners& partners, const Values& marked, uint64_t count) {
    return Answer{{std::string("each probe row's partners in ") + name, Listed(partners)},
                  {std::string("the build_states of ") + name, marked},
                  {std::string("the count of ") + name, {count}}};
  };
  const Partners partners = join.Probe(mode, states.data());
  ExpectSame(answer(expected, expected_states, n_pairs),
             answer(partners, ValuesOf(states), join.Count(mode, n_pairs % 2 == 1)),
             "wrong answer");
}

// No reference has these modes, but they follow from the pairs that it confirms.
void ExpectFusedModes(Run& run, CheckedJoin& join, const Partners& all) {
  const Partners unmatched = Unmatched(run.test.inputs[0], all);
  Partners outer = all;
  for (size_t row = 0; row < all.size(); ++row) {
    if (all[row].empty()) outer[row] = unmatched[row];
  }
  ExpectMode(run, join, KST_MATCH_ALL, "KST_MATCH_ALL", all);
  ExpectMode(run, join, KST_MATCH_OUTER, "KST_MATCH_OUTER", outer);
  ExpectMode(run, join, KST_MATCH_NONE, "KST_MATCH_NONE", unmatched);
}

// With `step:build` or `step:probe`, the kernel's own functions. With `step:whole`, the library's
// batch API around them, from the bind to the last pair.
void TimeJoin(Run& run) {
  const auto& functions = samples::FunctionsOf<kst_join_functions>(run.kernel);
  const kst_context& context = run.context;
  const kst_batch& probe_keys = *run.OnDevice(run.batch(0));
  const kst_batch& build_keys = *run.OnDevice(run.batch(1));
  const uint32_t batch_rows = run.BatchRows(probe_keys.n_rows);
  auto pairs = internal::Sized<kst_pairs>();
  pairs.capacity = batch_rows;
  pairs.probe_rows = run.OnDevice(run.Array<uint32_t>(batch_rows).data());
  pairs.build_rows = run.OnDevice(run.Array<uint32_t>(batch_rows).data());
  const uint64_t most_steps = run.test.axis("keys") == "hot" ? UINT64_MAX : kMostStepsTimed;
  std::vector<kst_column> slices(probe_keys.n_columns);
  const auto probe_in_batches = [&](auto start, auto next, auto* cursor, auto... mode) {
    for (uint32_t first = 0; first < probe_keys.n_rows; first += batch_rows) {
      const uint32_t n = std::min(probe_keys.n_rows - first, batch_rows);
      for (size_t c = 0; c < slices.size(); ++c) slices[c] = Slice(probe_keys.columns[c], first, n);
      const kst_batch batch = BatchOf(slices, n);
      CallOrThrow(start, cursor, &context, &batch, first, mode...);
      pairs.finished = 0;
      for (uint64_t step = 0; step < most_steps && pairs.finished == 0; ++step) {
        CallOrThrow(next, cursor, &context, &pairs);
      }
    }
  };

  const std::string step = run.test.axis("step");
  if (step == "whole") {
    const Request& request = run.subject.request;
    const JoinOptions options = {.choice = {std::string(run.kernel.plugin()), request.options}};
    const kst_type& left = TypeOf(request.signatures[0]);
    const kst_type& right = TypeOf(request.signatures[1]);
    run.measured_inputs = {0, 1};
    run.rows = probe_keys.n_rows + build_keys.n_rows;
    run.Time([&] {
      const Join join(run.registry, context, left, right, options);
      Build build(join, context);
      build.Append(context, build_keys, 0);
      build.Finish(context);
      const Probe probe(build, context);
      probe_in_batches(kst_probe_start, kst_probe_next, probe.get());
    });
  }
  KernelObject table(nullptr, functions.table_destroy);
  const auto build = [&] {
    table.reset();
    void* made = nullptr;
    CallOrThrow(functions.table_create, samples::StateOf(run.kernel), &context, &made);
    table.reset(made);
    CallOrThrow(functions.table_append, made, &context, &build_keys, 0U, nullptr);
    CallOrThrow(functions.table_finish, made, &context);
  };
  if (step == "build") {
    run.measured_inputs = {1};
    run.Time(build);
  }
  build();
  void* made = nullptr;
  CallOrThrow(functions.cursor_create, table.get(), &context, &made);
  const KernelObject cursor(made, functions.cursor_destroy);
  run.Time([&] {
    probe_in_batches(functions.cursor_start, functions.cursor_next, made, KST_MATCH_ALL);
  });
}

Answer RunJoin(Run& run) {
  if (run.is_benchmark()) TimeJoin(run);
  CheckedJoin join(run);
  const Partners all = join.Probe(KST_MATCH_ALL);
  Answer answer;
  answer.emplace_back("each probe row's partners", Listed(all));
  answer.emplace_back("each probe row's pairs in KST_MATCH_FIRST",
                      Counts(Among(join.Probe(KST_MATCH_FIRST), all), SIZE_MAX));
  answer.emplace_back("the build rows of KST_MATCH_NEW",
                      BuildRows(Among(join.Probe(KST_MATCH_NEW), all)));
  answer.emplace_back("the counts of all pairs, of all after one step, and of first pairs",
                      Values{join.Count(KST_MATCH_ALL, false), join.Count(KST_MATCH_ALL, true),
                             join.Count(KST_MATCH_FIRST, false)});
  answer.emplace_back("the table's rows, null rows and distinct keys", join.Info());
  if (run.option("fused") == "1") ExpectFusedModes(run, join, all);
  if (run.option("null_aware") != "1") return answer;
  const Partners unknown = join.Probe(KST_MATCH_UNKNOWN);
  answer.emplace_back("each probe row's partners in KST_MATCH_UNKNOWN", Listed(unknown));
  answer.emplace_back("the probe rows with a pair in KST_MATCH_ANY_UNKNOWN",
                      Counts(Among(join.Probe(KST_MATCH_ANY_UNKNOWN), unknown), 1));
  return answer;
}

// Dense integers need no hashing, so they never stand alone. The last three kinds of keys make
// other joins quadratic.
bool SuitsJoin(const Request& request, const Options& axes) {
  const std::string keys = *samples::FindOption(axes, "keys");
  const std::string& signature = request.signatures[0];
  const TypeList columns = Children(TypeOf(signature));
  if (keys == "dense") return columns.size() == 1 && IsInteger(*columns[0]);
  if (keys == "hot") return signature == "(int64)";
  if (keys == "null") return signature == "(int64?)";
  return keys != "prefixed" || signature == "(utf8)";
}

const Registration kJoinCases(
    KST_OP_JOIN, MakeJoin, RunJoin,
    {.benchmarks = {"type=(int32)|(int64)|(int64, int32)|(utf8)|(dictionary<int32, utf8>)|"
                    "(utf8_view, int32)|(struct<a: int32, b: int64>)"},
     .axes = {"keys=dense|scrambled; step=build|probe|whole", "keys=hot|null|prefixed; step=whole"},
     .suits = SuitsJoin});

}  // namespace
}  // namespace keyseat::cases
