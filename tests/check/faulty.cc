// A kernel for each kind of fault that `keyseat check` must find, and for each reason that it has
// to leave one unchecked. Most wrap a sound helper, and each has a signature of its own.
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "keyseat/kernel/hash.hpp"
#include "keyseat/plugin.hpp"
#include "keyseat/sdk/cases.hpp"
#include "keyseat/sdk/functions.hpp"
#include "keyseat/sdk/key_type.hpp"

namespace keyseat {

void AddFaultyGroupKernels(PluginBuilder& plugin);

namespace {

// One call of a hash kernel, which a fault may alter before it runs the helper, or afterwards.
struct HashCall {
  void Run() {
    keys.columns = &column;
    helper.Call(&kst_hash_functions::hash, context, keys.n_rows, &keys, hashes);
  }
  int64_t position(uint32_t i) const { return PositionOf(column, RowAt(keys, i)); }

  const Helper<kst_hash_functions>& helper;
  const kst_context& context;
  kst_batch keys;
  kst_column column;
  uint64_t* hashes;
  bool is_portable;
};

class FaultyHash {
 public:
  FaultyHash(const Binding& binding, void (*fault)(HashCall&))
      : helper_(binding.Bind<kst_hash_functions>(KST_OP_HASH, {binding.columns()})),
        fault_(fault),
        is_portable_(binding.option("simd") == "portable") {}

  void Hash(const kst_context& context, const kst_batch& keys, void* hashes) const {
    HashCall call = {helper_,     context, keys, keys.columns[0], static_cast<uint64_t*>(hashes),
                     is_portable_};
    fault_(call);
  }

 private:
  Helper<kst_hash_functions> helper_;
  void (*fault_)(HashCall&);
  bool is_portable_;
};

void AddHash(PluginBuilder& plugin, const char* name, const char* pattern,
             void (*fault)(HashCall&)) {
  plugin.Add<HashOperation<FaultyHash>>({.name = name, .pattern = pattern, .options = "simd"},
                                        fault);
}

void AddWrongAnswers(PluginBuilder& plugin) {
  AddHash(plugin, "sound", "(int8?)", [](HashCall& call) {
    const Buffer<char> scratch(*call.context.allocator, 10);
    ThrowIfCancelled(call.context);
    call.Run();
  });
  AddHash(plugin, "wrong_value", "(int64)", [](HashCall& call) {
    call.Run();
    for (uint32_t i = 0; i < call.keys.n_rows; ++i) {
      if (Load<int64_t>(call.column.values, call.position(i)) < 0) ++call.hashes[i];
    }
  });
  AddHash(plugin, "ignored_offset", "(int32)", [](HashCall& call) {
    call.column.offset = 0;
    call.Run();
  });
  AddHash(plugin, "ignored_selection", "(int16)", [](HashCall& call) {
    call.keys.selection = nullptr;
    call.Run();
  });
  AddHash(plugin, "ignored_nulls", "(uint8?)", [](HashCall& call) {
    call.column.validity = nullptr;
    call.Run();
  });
  AddHash(plugin, "assumed_alignment", "(uint16)", [](HashCall& call) {
    const auto* values = static_cast<const char*>(call.column.values);
    call.column.values = values - (reinterpret_cast<uintptr_t>(values) % 2);
    call.Run();
  });
  AddHash(plugin, "wrong_on_one_target", "(duration(s))", [](HashCall& call) {
    call.Run();
    if (call.is_portable && call.keys.n_rows > 16) call.hashes[16] = 0;
  });
}

void AddWrongMemory(PluginBuilder& plugin) {
  AddHash(plugin, "read_past_end", "(uint32)", [](HashCall& call) {
    call.Run();
    const auto* bytes = static_cast<const volatile char*>(call.column.values);
    if (call.keys.n_rows != 0)
      static_cast<void>(+bytes[4 * (call.column.offset + call.column.length)]);
  });
  AddHash(plugin, "write_past_end", "(uint64)", [](HashCall& call) {
    call.Run();
    if (call.keys.n_rows % 2 == 1) call.hashes[call.keys.n_rows] = 0;
  });
  AddHash(plugin, "writes_a_constant", "(interval_month)", [](HashCall&) {
    *const_cast<volatile char*>(static_cast<const char*>("read-only")) = 0;
  });
  AddHash(plugin, "overrun_scratch", "(date32)", [](HashCall& call) {
    Buffer<char> scratch(*call.context.allocator, 10);
    scratch[10] = 0;
    call.Run();
  });
  AddHash(plugin, "leak_on_refusal", "(float32)", [](HashCall& call) {
    void* first = Allocate(*call.context.allocator, 8);
    const Buffer<char> second(*call.context.allocator, 8);
    Deallocate(*call.context.allocator, first, 8);
    call.Run();
  });
}

void AddWrongEndings(PluginBuilder& plugin) {
  AddHash(plugin, "wrong_refusal_code", "(float64)", [](HashCall& call) {
    try {
      const Buffer<char> scratch(*call.context.allocator, 8);
    } catch (const Error&) {
      throw Error(KST_INVALID, "no scratch");
    }
    call.Run();
  });
  AddHash(plugin, "stops_in_silence", "(date64)", [](HashCall& call) {
    const kst_context& context = call.context;
    if (context.is_cancelled == nullptr || context.is_cancelled(context.cancel_state) == 0)
      call.Run();
  });
  AddHash(plugin, "aborts", "(utf8)", [](HashCall& call) {
    for (uint32_t i = 0; i < call.keys.n_rows; ++i) {
      if (BytesAt(BytesLayout::kOffsets32, call.column, call.position(i)).size() > 12) std::abort();
    }
    call.Run();
  });
  AddHash(plugin, "exits", "(binary)", [](HashCall&) { _exit(0); });
  AddHash(plugin, "hangs", "(bool)", [](HashCall& call) {
    while (call.keys.n_rows >= 3) pause();
    call.Run();
  });
}

struct Unwilling {
  Unwilling(const Binding& /*binding*/, kst_code code) { throw Error(code, "not today"); }
  static void Hash(const kst_context&, const kst_batch&, void*) {}
};

struct NumbersNothing {
  explicit NumbersNothing(const Binding& /*binding*/) {}
  static void Convert(const kst_context&, const kst_batch&, const kst_row_numbers&) {}
};

// Keys that are equal if their last digits are.
struct Digit {
  static constexpr const char* kName = "lawful";
  using Value = int32_t;
  static uint64_t Hash(int32_t value) { return HashWord(value % 10); }
  static bool Equal(int32_t a, int32_t b) { return a % 10 == b % 10; }
  static int32_t Sample(std::mt19937_64& random) { return static_cast<int32_t>(random() % 30); }
};
struct HashesApart : Digit {
  static constexpr const char* kName = "apart";
  static uint64_t Hash(int32_t value) { return HashWord(value); }
};
struct SortsApart : Digit {
  static constexpr const char* kName = "sorts_apart";
  static int32_t SortKey(int32_t value) { return value; }
};
struct Irreflexive : Digit {
  static constexpr const char* kName = "irreflexive";
  static bool Equal(int32_t a, int32_t b) { return a == b && a != 7; }
};
struct Asymmetric : Digit {
  static constexpr const char* kName = "asymmetric";
  static bool Equal(int32_t a, int32_t b) { return Digit::Equal(a, b) && a <= b; }
};
struct Intransitive : Digit {
  static constexpr const char* kName = "intransitive";
  static bool Equal(int32_t a, int32_t b) { return Digit::Equal(a, b) && std::abs(a - b) <= 10; }
};
struct Unsampled : Digit {
  static constexpr const char* kName = "unsampled";
  static void Sample() = delete;
};

// The same for the first of three bytes.
struct Initial {
  static constexpr const char* kName = "initial";
  using Value = std::string_view;
  static uint64_t Hash(Value code) { return HashWord(code[0]); }
  static bool Equal(Value a, Value b) { return a[0] == b[0]; }
  static Value SortKey(Value code) { return code.substr(0, 1); }
  static std::string Sample(std::mt19937_64& random) {
    return std::to_string(100 + (random() % 900));
  }
};

enum class JoinFault { kKeepsOneRowOfAKey, kBorrowsKeys, kTrustsTheProbeSide };

// A nested loop over int32 keys.
class FaultyJoin {
 public:
  FaultyJoin(const Binding& binding, JoinFault fault)
      : fault_(fault),
        keeps_nulls_(binding.nulls_equal()[0] && IsNullable(*binding.columns(0)[0])) {
    if (fault == JoinFault::kTrustsTheProbeSide && !binding.nulls_equal()[0]) {
      Decline("it is too slow for the long case, which comes only without options");
    }
  }
  static uint64_t MemoryBound(const kst_context&, uint64_t, uint64_t) noexcept { return 0; }
  std::unique_ptr<JoinTable> NewTable(const kst_context&) const {
    return std::make_unique<Table>(fault_, keeps_nulls_);
  }

 private:
  struct Entry {
    int64_t key() const { return borrowed != nullptr ? Load<int32_t>(borrowed) : copy; }

    int64_t copy;
    const void* borrowed;
    uint32_t row;
  };

  static const void* KeyAt(const kst_batch& keys, uint32_t i) {
    const kst_column& column = keys.columns[0];
    return static_cast<const char*>(column.values) + (4 * PositionOf(column, RowAt(keys, i)));
  }

  static constexpr int64_t kNullKey = INT64_MAX;

  static int64_t ValueAt(const kst_batch& keys, uint32_t i) {
    const kst_column& column = keys.columns[0];
    const bool is_valid = IsValidAt(column, PositionOf(column, RowAt(keys, i)));
    return is_valid ? Load<int32_t>(KeyAt(keys, i)) : kNullKey;
  }

  struct Cursor : JoinCursor {
    explicit Cursor(const std::vector<Entry>& all) : entries(all) {}
    void Start(const kst_context&, const kst_batch& keys, uint32_t first_row,
               kst_match_mode mode) override {
      pending.clear();
      for (uint32_t i = keys.n_rows; i-- > 0;) {
        for (const Entry& entry : entries) {
          if (entry.key() != ValueAt(keys, i)) continue;
          pending.emplace_back(first_row + RowAt(keys, i), entry.row);
          if (mode == KST_MATCH_FIRST) break;
        }
      }
    }
    void Next(const kst_context&, kst_pairs& pairs) override {
      for (pairs.count = 0; pairs.count < pairs.capacity && !pending.empty(); pending.pop_back()) {
        pairs.probe_rows[pairs.count] = pending.back().first;
        pairs.build_rows[pairs.count++] = pending.back().second;
      }
      pairs.finished = pending.empty() ? 1 : 0;
    }
    uint64_t Count(const kst_context&) override { return pending.size(); }

    const std::vector<Entry>& entries;
    std::vector<std::pair<uint32_t, uint32_t>> pending;
  };

  struct Table : JoinTable {
    Table(JoinFault with, bool nulls_are_keys) : fault(with), keeps_nulls(nulls_are_keys) {}
    void Append(const kst_context&, const kst_batch& keys, uint32_t first_row,
                const uint32_t* numbers) override {
      for (uint32_t i = 0; i < keys.n_rows; ++i, ++n_rows) {
        const int64_t key = ValueAt(keys, i);
        if (key == kNullKey && !keeps_nulls) {
          ++n_null_rows;
          continue;
        }
        const bool is_new = std::ranges::count(entries, key, &Entry::copy) == 0;
        n_distinct += is_new ? 1 : 0;
        if (!is_new && fault == JoinFault::kKeepsOneRowOfAKey) continue;
        const uint32_t row = RowAt(keys, i);
        entries.push_back({key, fault == JoinFault::kBorrowsKeys ? KeyAt(keys, i) : nullptr,
                           numbers != nullptr ? numbers[row] : first_row + row});
      }
    }
    void Finish(const kst_context&) override {}
    void Describe(kst_build_info& info) const noexcept override {
      info.rows = n_rows;
      info.null_rows = n_null_rows;
      info.distinct_keys = n_distinct;
    }
    std::unique_ptr<JoinCursor> NewCursor(const kst_context&) const override {
      return std::make_unique<Cursor>(entries);
    }

    JoinFault fault;
    bool keeps_nulls;
    uint64_t n_null_rows = 0;
    std::vector<Entry> entries;
    uint64_t n_rows = 0;
    uint64_t n_distinct = 0;
  };

  JoinFault fault_;
  bool keeps_nulls_;
};

void AddJoin(PluginBuilder& plugin, KernelSpec spec, JoinFault fault) {
  plugin.Add<JoinOperation<FaultyJoin>>(std::move(spec), fault);
}

// Whole bytes as numbers, with a skip that does nothing.
class NeverSkips : public PageCursor {
 public:
  explicit NeverSkips(const Binding& binding) {
    if (BitWidth(binding) != 8 || binding.option("encoding") != "PLAIN")
      Decline("it reads plain bytes");
  }
  std::unique_ptr<PageCursor> NewCursor(const kst_context&) const {
    return std::make_unique<NeverSkips>(*this);
  }
  void Start(const kst_page& page) override {
    rest_ = {static_cast<const uint8_t*>(page.bytes), page.size};
  }
  uint32_t Read(const kst_context& context, const kst_page_rows& rows, kst_output& out) override {
    if (rows.n_rows > rest_.size()) throw Error(KST_CORRUPT, "the page ends early");
    uint8_t* values = Resize(context, out.values, 4 * out.length, 4 * (out.length + rows.n_rows));
    for (uint32_t i = 0; i < rows.n_rows; ++i) Store<uint32_t>(values, out.length + i, rest_[i]);
    rest_ = rest_.subspan(rows.n_rows);
    return rows.n_rows;
  }
  void Skip(uint32_t /*n*/) override {}

 private:
  std::span<const uint8_t> rest_;
};

enum class TableFault { kNone, kForgetsStarts, kNamesNoRow, kNeedsNoExecutor, kAlwaysFails };

// A new table operation: the numbers of the last `n` rows.
class LastRows {
 public:
  static constexpr auto kOperation = Describe(
      {.name = "last_rows",
       .inputs = {KST_INPUT_ONE_COLUMN},
       .options = {{.key = "n", .kind = KST_OPTION_COUNT, .required = true, .examples = "3 50"}}},
      kChoosesRows);

  LastRows(const Binding& binding, TableFault fault)
      : n_(binding.count("n").value_or(3)), fault_(fault) {}

  void ChooseRows(const kst_context& context, std::span<const kst_batches> inputs,
                  kst_buffer& rows) const {
    if (fault_ == TableFault::kAlwaysFails) throw Error(KST_INVALID, "not today");
    if (fault_ == TableFault::kNeedsNoExecutor && context.executor != nullptr) return;
    std::vector<uint32_t> numbers;
    for (uint32_t b = 0; b < inputs[0].n_batches; ++b) {
      const uint32_t start = fault_ == TableFault::kForgetsStarts ? 0 : inputs[0].starts[b];
      const kst_batch& batch = *inputs[0].batches[b];
      for (uint32_t i = 0; i < batch.n_rows; ++i) numbers.push_back(start + RowAt(batch, i));
    }
    if (fault_ == TableFault::kNamesNoRow) numbers.push_back(numbers.size());
    const std::span last = std::span(numbers).last(std::min<uint64_t>(n_, numbers.size()));
    uint8_t* out = Resize(context, rows, 0, last.size_bytes());
    for (size_t i = 0; i < last.size(); ++i) Store(out, i, last[i]);
  }

 private:
  uint64_t n_;
  TableFault fault_;
};

// A built-in table operation, which `reference` serves.
struct UnsortedTop : LastRows {
  static constexpr const char* kOperation = KST_OP_TOP_K;
  using LastRows::LastRows;
};

// Its result is one row, whose buffer it never fills.
struct Hollow {
  static constexpr auto kOperation =
      Describe({.name = "hollow", .inputs = {KST_INPUT_ANY, KST_INPUT_ANY}}, kWritesColumns);

  explicit Hollow(const Binding& /*binding*/) {}
  static void DescribeResult(ResultColumns& result) { result.Add("n", KST_TYPE_INT, 8); }
  static void Run(const kst_context&, std::span<const kst_batches>, std::span<kst_output> columns) {
    columns[0].length = 1;
  }
};

void AddTableOperations(PluginBuilder& plugin) {
  const auto add = [&](const char* name, const char* pattern, TableFault fault) {
    plugin.Add<TableOperation<LastRows>>({.name = name, .pattern = pattern, .options = "n"}, fault);
  };
  add("sound_table", "(int8?)", TableFault::kNone);
  add("forgets_starts", "(int16)", TableFault::kForgetsStarts);
  add("names_no_row", "(int32)", TableFault::kNamesNoRow);
  add("needs_no_executor", "(int64)", TableFault::kNeedsNoExecutor);
  add("always_fails", "(uint8)", TableFault::kAlwaysFails);
  plugin.Add<TableOperation<UnsortedTop>>(
      {.name = "unsorted_top", .pattern = "(int32)", .options = "k"}, TableFault::kNone);
  plugin.Add<TableOperation<Hollow>>({.name = "hollow", .pattern = "(bool)"});
}

// The operations that the plugin defines are to double a number.
struct Doubling : Trial {
  explicit Doubling(uint64_t seed) : numbers{seed % 1000, 0} { call.argument = numbers.data(); }
  void Verify(const kst_call& /*made*/) const override {
    if (numbers[1] != 2 * numbers[0]) throw Error(KST_INVALID, "that is not the double");
  }
  std::array<uint64_t, 2> numbers;
};

void AddDoubler(PluginBuilder& plugin, const char* name, uint64_t excess) {
  AddFunction<GenericOperation>(plugin, {.name = name, .pattern = "(null?)", .operation = name},
                                [excess](const kst_context&, const kst_call& call) {
                                  auto* numbers = static_cast<uint64_t*>(call.argument);
                                  numbers[1] = (2 * numbers[0]) + excess;
                                });
}

std::vector<OperationCase> Cases() {
  const auto prepare = [](uint64_t seed) { return std::make_unique<Doubling>(seed); };
  return {
      {.name = "small", .operation = "doubles", .signatures = {"(null?)"}, .prepare = prepare},
      {.name = "small", .operation = "miscounts", .signatures = {"(null?)"}, .prepare = prepare}};
}

}  // namespace
}  // namespace keyseat

KEYSEAT_PLUGIN(plugin, "faulty", "1.0", "Wrong on purpose") {
  using namespace keyseat;  // NOLINT(google-build-using-namespace)
  if (std::getenv("FAULTY_ABORTS_ON_LOAD") != nullptr) std::abort();
  AddWrongAnswers(plugin);
  AddWrongMemory(plugin);
  AddWrongEndings(plugin);
  plugin.Add<HashOperation<Unwilling>>({.name = "fails_to_bind", .pattern = "(float16)"},
                                       KST_INVALID);
  AddJoin(plugin, {.name = "forgetful_join", .pattern = "(int32)"}, JoinFault::kKeepsOneRowOfAKey);
  AddJoin(plugin, {.name = "borrowing_join", .pattern = "(date32)"}, JoinFault::kBorrowsKeys);
  AddJoin(plugin, {.name = "trusting_join", .pattern = "(uint32?)", .options = "nulls_equal"},
          JoinFault::kTrustsTheProbeSide);
  plugin.Add<DecodeIntegersOperation<NeverSkips>>(
      {.name = "never_skips", .pattern = "(uint32)", .options = "encoding bit_width"});
  AddKeyType<Digit>(plugin);
  AddKeyType<Initial>(plugin, "fixed_binary(3)");
  AddKeyType<HashesApart>(plugin);
  AddKeyType<SortsApart>(plugin);
  AddKeyType<Irreflexive>(plugin);
  AddKeyType<Asymmetric>(plugin);
  AddKeyType<Intransitive>(plugin);
  AddTableOperations(plugin);
  AddFaultyGroupKernels(plugin);
  AddDoubler(plugin, "doubles", 0);
  AddDoubler(plugin, "miscounts", 1);
  AddCases(plugin, Cases);

  AddDoubler(plugin, "without_cases", 0);
  AddKeyType<Unsampled>(plugin);
  plugin.Add<HashOperation<Unwilling>>({.name = "declines", .pattern = "(time32)"},
                                       KST_UNSUPPORTED);
  AddJoin(plugin, {.name = "shadowed", .pattern = "(int32)", .priority = -1},
          JoinFault::kBorrowsKeys);
  plugin.Add<HashOperation<Unwilling>>(
      {.name = "on_a_gpu", .pattern = "(int64)", .device = KST_DEVICE_CUDA}, KST_INVALID);
  plugin.Add<RowNumbersOperation<NumbersNothing>>({.name = "unreferenced", .pattern = "(utf8)"});
}
