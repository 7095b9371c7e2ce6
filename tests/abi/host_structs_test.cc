// Every sized struct that a host passes, shorter and longer than today's.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>

#include "keyseat/cpp/handle.hpp"
#include "tests/abi/resized.h"
#include "tests/parquet/writer.h"
#include "tests/support/harness.h"

namespace keyseat::test {
namespace {

using internal::Handle;
using internal::ResultOf;
using internal::Sized;
using ::testing::Each;
using ::testing::HasSubstr;

constexpr size_t kStep = alignof(void*);  // every struct's size is a multiple of it

// Missing fields count as zeros. Unknown ones must be zeros. `call` succeeds with `whole`.
template <class Struct, class Call>
void ExpectReadAtAnySize(const Struct& whole, const Call& call) {
  SCOPED_TRACE(testing::internal::GetTypeName<Struct>());
  const auto outcome = [&](const Resized<Struct>& given) {
    kst_error error = {};
    call(given.get(), &error);
    return Error(error.code, error.message);
  };
  for (size_t size = kStep; size < sizeof whole; size += kStep) {
    const Resized<Struct> shorter(whole, size);
    EXPECT_STREQ(outcome(shorter).what(), outcome({shorter.value(), sizeof whole}).what()) << size;
  }
  EXPECT_STREQ(outcome({whole, sizeof whole}).what(), "");
  EXPECT_STREQ(outcome(Longer(whole)).what(), "");
  const Error refusal = outcome(Longer(whole, 1));
  EXPECT_EQ(refusal.code(), KST_UNSUPPORTED);
  EXPECT_THAT(refusal.what(), HasSubstr("a field that this version"));

  const Resized<Struct> unset(whole, sizeof whole);
  unset.get()->struct_size = 0;
  EXPECT_EQ(outcome(unset).code(), KST_INVALID);
}

// The fields that both sides know are filled in, and nothing else changes.
template <class Struct, class Call>
void ExpectWrittenAtAnySize(const Call& call) {
  SCOPED_TRACE(testing::internal::GetTypeName<Struct>());
  auto whole = Sized<Struct>();
  call(&whole);
  for (size_t size = kStep; size <= sizeof whole + kStep; size += kStep) {
    const Resized<Struct> out({}, size, 0xA5);
    call(out.get());
    const Struct written = out.value();
    EXPECT_EQ(written.struct_size, size);
    // Past the size and its neighbour, which may be padding.
    const size_t known = std::min(size, sizeof whole);
    EXPECT_EQ(std::memcmp(out.bytes().data() + kStep, reinterpret_cast<char*>(&whole) + kStep,
                          known - kStep),
              0);
    EXPECT_THAT(std::vector(out.bytes().begin() + known, out.bytes().end()), Each(0xA5));
  }
}

// A call that makes an object, which `kFree` frees.
template <class Object, auto kFree, class Function, class... Arguments>
void Discard(Function function, kst_error* error, Arguments... arguments) {
  Object* made = nullptr;
  function(arguments..., &made, error);
  kFree(made);
}

template <class Function, class... Arguments>
void DiscardTable(Function function, kst_error* error, Arguments... arguments) {
  Discard<kst_table, kst_table_free>(function, error, arguments...);
}

class HostStructs : public testing::Test {
 protected:
  const kst_registry* const registry_ = BundledRegistry();
  const kst_type* const signature_ = &TypeOf("(k: int32)");
  const TableHandle table_ = MakeTable("(k: int32)", {{1, 2, 2}});
  const OwnedBatch owned_{*signature_, {{1, 2, 2}}};
  const kst_batch batch_ = owned_.batch();
  const std::array<uint64_t, 2> starts_ = {0, 3};
  const kst_chunks chunks_ = {sizeof chunks_, 1, batch_.columns, starts_.data()};
  std::array<uint32_t, 8> rows_ = {};
  std::array<uint32_t, 8> partners_ = {};
};

TEST_F(HostStructs, OfTheRegistry) {
  ExpectReadAtAnySize(kst_registry_options{0, 1, 1}, [](auto* options, kst_error* error) {
    Discard<kst_registry, kst_registry_free>(kst_registry_create, error, options);
  });
  const kst_option option = {"algorithm", "keyseat1"};
  const kst_choice choice = {sizeof choice, "reference", &option, 1};
  const kst_request request = {sizeof request, 0, KST_OP_HASH, &signature_, 1, &choice};
  ExpectReadAtAnySize(request, [&](auto* given, kst_error* error) {
    Discard<kst_kernel, kst_kernel_free>(kst_kernel_bind, error, registry_, given);
  });
  ExpectReadAtAnySize(choice, [&](auto* given, kst_error* error) {
    DiscardTable(kst_table_hash, error, registry_, nullptr, table_.get(), nullptr, given);
  });
}

TEST_F(HostStructs, OfTypesAtAnyDepth) {
  ExpectReadAtAnySize(*signature_, [&](auto* type, kst_error* error) {
    Discard<kst_join, kst_join_free>(kst_join_bind, error, registry_, nullptr, type, type, nullptr);
  });
  ExpectReadAtAnySize(*signature_->children[0], [&](const kst_type* child, kst_error* error) {
    const kst_type parent = SignatureOf({&child, 1});
    Discard<char, kst_text_free>(kst_type_format, error, &parent);
  });
}

TEST_F(HostStructs, OfTheContext) {
  ExpectReadAtAnySize(ThreadedContext(), [&](auto* context, kst_error* error) {
    DiscardTable(kst_table_hash, error, registry_, context, table_.get(), nullptr, nullptr);
  });
  const kst_context threaded = ThreadedContext();
  ExpectWrittenAtAnySize<kst_context>(
      [&](kst_context* out) { CallOrThrow(kst_context_resolve, registry_, &threaded, out); });
}

TEST_F(HostStructs, OfAllocatorsAndExecutorsNeedTodaysFunctionsAndMayHaveMore) {
  const auto sort = [&](const kst_allocator* allocator, const kst_executor* executor) {
    auto context = Sized<kst_context>();
    context.allocator = allocator;
    context.executor = executor;
    kst_error error = {};
    DiscardTable(kst_table_sort_indices, &error, registry_, &context, table_.get(), nullptr,
                 nullptr);
    return error.code;
  };
  const kst_allocator& allocator = *kst_registry_allocator(registry_);
  const kst_executor& executor = *ThreadedContext().executor;
  EXPECT_EQ(sort(Longer(allocator, 1).get(), Longer(executor, 1).get()), KST_OK);
  EXPECT_EQ(sort(Resized(allocator, sizeof allocator - kStep).get(), nullptr), KST_INVALID);
  EXPECT_EQ(sort(nullptr, Resized(executor, sizeof executor - kStep).get()), KST_INVALID);
}

TEST_F(HostStructs, OfBatchCalls) {
  const KernelHandle sort = BindKernel(KST_OP_SORT, {"(int32)"}, nullptr);
  ExpectReadAtAnySize(batch_, [&](const kst_batch* batch, kst_error* error) {
    kst_batch_sort(sort.get(), nullptr, &batch, 1, rows_.data(), error);
  });
  const KernelHandle scatter = BindKernel(KST_OP_SCATTER, {"(int32)"}, nullptr);
  ExpectReadAtAnySize(chunks_, [&](auto* chunks, kst_error* error) {
    kst_batch_scatter(scatter.get(), nullptr, chunks, 3, rows_.data(), error);
  });
  const KernelHandle partition = BindKernel(KST_OP_PARTITION, {"(int32)"}, nullptr);
  const kst_partitioning room = {0, 2, 1, rows_.data(), nullptr, nullptr};
  ExpectReadAtAnySize(room, [&](auto* out, kst_error* error) {
    kst_batch_partition(partition.get(), nullptr, &batch_, out, error);
  });
  const KernelHandle numbers = BindKernel(KST_OP_ROW_NUMBERS, {"(int32)"}, nullptr);
  kst_row_numbers argument = {sizeof argument, 3, rows_.data()};
  const kst_batch* const input = &batch_;
  const kst_call call = {0, nullptr, nullptr, &input, 1, &argument, nullptr, nullptr};
  ExpectReadAtAnySize(call, [&](auto* given, kst_error* error) {
    kst_kernel_call(numbers.get(), nullptr, given, error);
  });
}

TEST_F(HostStructs, OfTableCalls) {
  const uint8_t flag = 1;
  ExpectReadAtAnySize(kst_order{0, &flag, &flag}, [&](auto* order, kst_error* error) {
    DiscardTable(kst_table_sort_indices, error, registry_, nullptr, table_.get(), order, nullptr);
  });
  ExpectReadAtAnySize(kst_partition_rule{0, 2, 1, "keyseat1"}, [&](auto* rule, kst_error* error) {
    DiscardTable(kst_table_partition_numbers, error, registry_, nullptr, table_.get(), rule,
                 nullptr);
  });
  ExpectWrittenAtAnySize<kst_batch>(
      [&](kst_batch* out) { EXPECT_TRUE(kst_table_batch(table_.get(), 0, out)); });

  const Handle<kst_profile, kst_profile_free> profile(ResultOf<kst_profile*>(kst_profile_create));
  auto context = Sized<kst_context>();
  context.profile = profile.get();
  DiscardTable(kst_table_hash, nullptr, registry_, &context, table_.get(), nullptr, nullptr);
  ExpectWrittenAtAnySize<kst_profile_entry>(
      [&](kst_profile_entry* out) { EXPECT_TRUE(kst_profile_read(profile.get(), 0, out)); });
}

TEST_F(HostStructs, OfTableJoins) {
  const char* const key = "k";
  const kst_join_inputs inputs = {sizeof inputs, table_.get(), table_.get(), &key, &key, 1};
  const kst_pair_filter keep_all = {
      sizeof keep_all, nullptr,
      [](void*, const kst_context*, const uint32_t*, const uint32_t*, uint32_t n, uint8_t* bits,
         kst_error*) -> kst_code { return std::fill_n(bits, (n + 7) / 8, 0xFF), KST_OK; }};
  auto options = Sized<kst_join_options>();
  options.kind = KST_JOIN_FULL;
  options.filter = &keep_all;
  const auto join = [&](const kst_join_inputs* sides, const kst_join_options* how,
                        kst_error* error) {
    DiscardTable(kst_table_join_indices, error, registry_, nullptr, sides, how);
  };
  ExpectReadAtAnySize(inputs, [&](auto* given, kst_error* error) { join(given, &options, error); });
  ExpectReadAtAnySize(options, [&](auto* given, kst_error* error) { join(&inputs, given, error); });
  ExpectReadAtAnySize(keep_all, [&](auto* given, kst_error* error) {
    options.filter = given;
    join(&inputs, &options, error);
  });
}

TEST_F(HostStructs, OfBatchJoins) {
  auto options = Sized<kst_join_options>();
  options.track_key_ranges = 1;
  const Handle<kst_join, kst_join_free> join(
      ResultOf<kst_join*>(kst_join_bind, registry_, nullptr, signature_, signature_, &options));
  const Handle<kst_build, kst_build_free> build(
      ResultOf<kst_build*>(kst_build_create, join.get(), nullptr));
  CallOrThrow(kst_build_append, build.get(), nullptr, &batch_, 0, nullptr);
  CallOrThrow(kst_build_finish, build.get(), nullptr);
  ExpectWrittenAtAnySize<kst_build_info>(
      [&](kst_build_info* out) { CallOrThrow(kst_build_describe, build.get(), out); });
  ExpectWrittenAtAnySize<kst_key_range>(
      [&](kst_key_range* out) { CallOrThrow(kst_build_key_range, build.get(), 0, out); });

  const Handle<kst_probe, kst_probe_free> probe(
      ResultOf<kst_probe*>(kst_probe_create, build.get(), nullptr));
  auto room = Sized<kst_pairs>();
  room.capacity = rows_.size();
  room.probe_rows = rows_.data();
  room.build_rows = partners_.data();
  ExpectReadAtAnySize(room, [&](kst_pairs* pairs, kst_error* error) {
    CallOrThrow(kst_probe_start, probe.get(), nullptr, &batch_, 0);
    const uint32_t size = pairs->struct_size;
    if (kst_probe_next(probe.get(), nullptr, pairs, error) != KST_OK) return;
    EXPECT_EQ(pairs->count, 5);
    EXPECT_EQ(pairs->struct_size, size);
  });
}

TEST_F(HostStructs, OfGrouping) {
  const Handle<kst_aggregate, kst_aggregate_free> count(
      ResultOf<kst_aggregate*>(kst_aggregate_parse, "count(*)"));
  const char* const key = "k";
  const char* const name = "n";
  const kst_aggregate* const aggregate = count.get();
  const kst_choice choice = {sizeof choice, "reference", nullptr, 0};
  const kst_group_options options = {0, 1, &key, 1, &name, &aggregate, 1, nullptr, &choice};
  ExpectReadAtAnySize(options, [&](auto* given, kst_error* error) {
    DiscardTable(kst_table_group_by, error, registry_, nullptr, table_.get(), given);
  });

  const Handle<kst_group_table, kst_group_table_free> table(
      ResultOf<kst_group_table*>(kst_group_table_create, registry_, nullptr, signature_, nullptr));
  const Handle<kst_aggregator, kst_aggregator_free> sum(ResultOf<kst_aggregator*>(
      kst_aggregator_create, registry_, nullptr, "sum", signature_, nullptr));
  ExpectReadAtAnySize(batch_, [&](const kst_batch* batch, kst_error* error) {
    kst_group_table_assign(table.get(), nullptr, batch, rows_.data(), error);
  });
  ExpectReadAtAnySize(batch_, [&](const kst_batch* batch, kst_error* error) {
    kst_aggregator_update(sum.get(), nullptr, batch, nullptr, 1, error);
  });
}

TEST_F(HostStructs, OfPredicates) {
  const Handle<kst_expr, kst_expr_free> expr(ResultOf<kst_expr*>(kst_expr_parse, "left.k > 1"));
  const Handle<kst_predicate, kst_predicate_free> predicate(ResultOf<kst_predicate*>(
      kst_predicate_bind, registry_, nullptr, expr.get(), signature_, signature_, nullptr));
  const Handle<kst_evaluator, kst_evaluator_free> evaluator(
      ResultOf<kst_evaluator*>(kst_evaluator_create, predicate.get(), nullptr));
  ExpectReadAtAnySize(kst_pair_side{0, &chunks_, 1, rows_.data()}, [&](auto* side, auto* error) {
    uint8_t bits = 0;
    kst_evaluator_run(evaluator.get(), nullptr, side, side, 1, &bits, error);
  });
}

TEST_F(HostStructs, OfParquet) {
  const std::string values = Raw<int32_t>(7);
  const std::string bytes = FileSpec{{{"k", kInt32, {DataPage({1}, kPlain, values)}}}, {1}}.Bytes();
  auto source = Sized<kst_parquet_source>();
  source.bytes = bytes.data();
  source.size = bytes.size();
  ExpectReadAtAnySize(source, [&](auto* given, kst_error* error) {
    Discard<kst_parquet, kst_parquet_free>(kst_parquet_open, error, registry_, nullptr, given);
  });
  const Handle<kst_parquet, kst_parquet_free> file(
      ResultOf<kst_parquet*>(kst_parquet_open, registry_, nullptr, &source));
  auto options = Sized<kst_parquet_options>();
  options.int96_unit = "ns";
  ExpectReadAtAnySize(options, [&](auto* given, kst_error* error) {
    DiscardTable(kst_parquet_read, error, file.get(), nullptr, given);
  });
  ExpectReadAtAnySize(options, [&](auto* given, kst_error* error) {
    DiscardTable(kst_parquet_statistics, error, file.get(), nullptr, "k", given);
  });

  const KernelHandle kernel = BindKernel(KST_OP_DECODE_VALUES, {"(int32)"}, nullptr,
                                         {{"encoding", "PLAIN"}, {"physical_type", "INT32"}});
  const Handle<kst_decoder, kst_decoder_free> decoder(
      ResultOf<kst_decoder*>(kst_decoder_create, kernel.get(), nullptr));
  const kst_page page = {sizeof page, 1, values.data(), values.size(), nullptr};
  ExpectReadAtAnySize(page, [&](auto* given, kst_error* error) {
    kst_decoder_start(decoder.get(), nullptr, given, error);
  });
  ExpectReadAtAnySize(kst_page_rows{0, 1, nullptr, 0, 0, 0}, [&](auto* rows, kst_error* error) {
    CallOrThrow(kst_decoder_start, decoder.get(), nullptr, &page);
    kst_output out = {};
    kst_decoder_read(decoder.get(), nullptr, rows, &out, error);
    kst_output_release(kernel.get(), nullptr, &out);
  });
}

}  // namespace
}  // namespace keyseat::test
