// Whole files that the tests write: as real writers produce them, damaged, and forged.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "keyseat/cpp/handle.hpp"
#include "tests/parquet/encode.h"
#include "tests/parquet/writer.h"
#include "tests/support/arena.h"
#include "tests/support/harness.h"

namespace keyseat::test {
namespace {

using testing::AnyOf;
using testing::HasSubstr;
using FileHandle = std::unique_ptr<kst_parquet, decltype(&kst_parquet_free)>;
using ScanHandle = std::unique_ptr<kst_scan, decltype(&kst_scan_free)>;

constexpr std::array kStringLayouts = {KST_STRINGS_VIEW, KST_STRINGS_OFFSETS,
                                       KST_STRINGS_DICTIONARY};
constexpr const char* kLong = "longer than a view can hold";

kst_parquet_options Options(kst_string_layout strings = KST_STRINGS_VIEW, uint32_t batch_rows = 0) {
  kst_parquet_options options = {};
  options.struct_size = sizeof options;
  options.strings = strings;
  options.batch_rows = batch_rows;
  return options;
}

FileHandle Open(kst_parquet_source source, const kst_context* context) {
  source.struct_size = sizeof source;
  source.name = "f.parquet";
  kst_parquet* file = nullptr;
  CallOrThrow(kst_parquet_open, BundledRegistry(), context, &source, &file);
  return {file, kst_parquet_free};
}

// Through the read-at callback, which fails a test that reads outside the file.
FileHandle Open(const std::string& bytes, const kst_context* context = nullptr) {
  kst_parquet_source source = {};
  source.size = bytes.size();
  source.state = const_cast<std::string*>(&bytes);
  source.read_at = [](void* state, uint64_t offset, uint64_t size, void* out, kst_error*) {
    EXPECT_EQ(static_cast<std::string*>(state)->copy(static_cast<char*>(out), size, offset), size);
    return kst_code{KST_OK};
  };
  return Open(source, context);
}

TableHandle ReadAll(const FileHandle& file, const kst_parquet_options& options,
                    const kst_context* context = nullptr) {
  kst_table* table = nullptr;
  CallOrThrow(kst_parquet_read, file.get(), context, &options, &table);
  return {table, kst_table_free};
}

ScanHandle StartScan(const FileHandle& file, const kst_parquet_options& options) {
  kst_scan* scan = nullptr;
  CallOrThrow(kst_scan_create, file.get(), nullptr, &options, &scan);
  return {scan, kst_scan_free};
}

TableHandle NextBatch(const ScanHandle& scan, const kst_context* context = nullptr) {
  kst_table* batch = nullptr;
  CallOrThrow(kst_scan_next, scan.get(), context, &batch);
  return {batch, kst_table_free};
}

// The import checks offsets, views, codes and UTF-8.
void CheckAsArrow(const TableHandle& table) {
  ArrowArrayStream stream;
  CallOrThrow(kst_table_export_stream, table.get(), &stream);
  kst_table* imported = nullptr;
  kst_error error = {};
  ASSERT_EQ(kst_table_import_stream(nullptr, &stream, 0, &imported, &error), KST_OK)
      << error.message;
  kst_table_free(imported);
}

class Budget {
 public:
  Budget() {
    CallOrThrow(kst_budget_create, kst_registry_allocator(BundledRegistry()), UINT64_MAX, &budget_);
    context_.struct_size = sizeof context_;
    context_.allocator = kst_budget_allocator(budget_);
  }
  Budget(const Budget&) = delete;
  ~Budget() {
    EXPECT_EQ(kst_budget_used(budget_), 0);
    kst_budget_free(budget_);
  }
  const kst_context* context() const { return &context_; }
  uint64_t peak() const { return kst_budget_peak(budget_); }

 private:
  kst_budget* budget_ = nullptr;
  kst_context context_ = {};
};

void ExpectColumn(const FileSpec& spec, const Values& expected) {
  const std::string bytes = spec.Bytes();
  for (const kst_string_layout strings : kStringLayouts) {
    for (const uint32_t batch_rows : {0, 2}) {
      const TableHandle table = ReadAll(Open(bytes), Options(strings, batch_rows));
      CheckAsArrow(table);
      EXPECT_EQ(ReadTable(table.get())[0], expected);
    }
  }
}

void ExpectColumn(const ColumnSpec& column, const Values& expected) {
  ExpectColumn(FileSpec{{column}, {std::ssize(expected)}}, expected);
}

void ExpectRefusal(const FileSpec& spec, const std::string& message, kst_code code = KST_CORRUPT) {
  const std::string bytes = spec.Bytes();
  const Budget budget;
  const Error error =
      ErrorFrom([&] { ReadAll(Open(bytes, budget.context()), Options(), budget.context()); });
  EXPECT_EQ(error.code(), code) << error.what();
  EXPECT_THAT(error.what(), testing::StartsWith("f.parquet: "));
  EXPECT_THAT(error.what(), HasSubstr(message));
  EXPECT_LT(budget.peak(), 4 << 20) << message;
}

PageSpec IntegerPage() { return DataPage({1, 0, 1}, kPlain, Raw(7) + Raw(8)); }
PageSpec Entries() { return DictionaryPage(2, WithLength("x") + WithLength(kLong)); }
PageSpec Coded() { return DataPage({1, 0, 1}, kRleDictionary, Codes({1, 0}, 1)); }
ColumnSpec StringColumn(const std::vector<PageSpec>& pages, const Fields& metadata = {}) {
  return {"s", kByteArray, pages, {{6, I32(0)}}, metadata};
}
ColumnSpec InCodec(int codec, const PageSpec& page) {
  return {"n", kInt32, {page}, {}, {{4, I32(codec)}}};
}

// Nine rows of most things that the reader knows.
FileSpec Sample() {
  const PageSpec plain = DataPageV2({1, 1, 0}, kPlain, WithLength(kLong) + WithLength("\u00E9"));
  const Numbers nine = {1, 1, 0, 1, 1, 1, 0, 1, 1};
  const PageSpec page = IntegerPage();
  ColumnSpec snappy = InCodec(kSnappy, page.Compressed(SnappyLiteral(page.body)));
  snappy.pages.resize(3, snappy.pages[0]);
  const ColumnSpec bools = {
      "b", kBoolean, {DataPageV2(nine, kRle, WithLength(Hybrid(Numbers{1, 0, 0, 1, 1, 0, 1}, 1)))}};
  const ColumnSpec decimals = {"d",
                               kFixedLength,
                               {DataPage(nine, kPlain, std::string(14, '\1'))},
                               {{2, I32(2)}, {6, I32(5)}, {7, I32(1)}, {8, I32(4)}}};
  return {{StringColumn({Entries(), Coded(), plain, Coded()}), snappy, bools, decimals}, {9}};
}

TEST(Writers, OneEntryDictionaryHasCodesOfNoBits) {
  for (const std::string& codes : {Codes({0, 0}, 0), std::string(1, '\0')}) {
    ExpectColumn(StringColumn({DictionaryPage(1, WithLength("x")),
                               DataPage({1, 0, 1}, kRleDictionary, codes)}),
                 {"x", kNull, "x"});
  }
}

TEST(Writers, OffsetsAndSizesAreALittleWrong) {
  const auto chunk_size = std::ssize(Entries().Bytes() + Coded().Bytes());
  const auto first_data_page = 4 + std::ssize(Entries().Bytes());
  for (const Fields& metadata :
       std::vector<Fields>{{{11, I64(0)}},
                           {{11, I64(4)}, {9, I64(first_data_page - 3)}},
                           {{11, I64(4)}, {9, I64(0)}},
                           {{7, I64(chunk_size - std::ssize(Struct(Entries().header).bytes))}},
                           {{7, I64(chunk_size + 1000)}}}) {
    ExpectColumn(StringColumn({Entries(), Coded()}, metadata), {kLong, kNull, "x"});
  }
}

TEST(Writers, AChunkMixesDictionaryAndPlainPages) {
  ExpectColumn(Sample(), {kLong, kNull, "x", kLong, "\u00E9", kNull, kLong, kNull, "x"});
}

TEST(Writers, PagesAreCompressed) {
  const PageSpec page = IntegerPage();
  const std::string front = page.body.substr(0, 5);
  const std::string back = page.body.substr(5);
  for (const ColumnSpec& column :
       {InCodec(kSnappy, page.Compressed(SnappyLiteral(page.body))),
        InCodec(kGzip, page.Compressed(GzipMember(front) + GzipMember("") + GzipMember(back))),
        InCodec(kZstd, page.Compressed(ZstdFrame(front) + ZstdFrame(back)))}) {
    ExpectColumn(column, {7, kNull, 8});
  }
}

// A block of up to 14 bytes, as they are.
std::string Lz4Literal(const std::string& bytes) {
  return static_cast<char>(bytes.size() << 4) + bytes;
}

TEST(Writers, Lz4IsHadoopFramesOrElseARawBlock) {
  const auto sized = [](size_t size, const std::string& bytes) {
    return Raw(__builtin_bswap32(size)) + bytes;
  };
  const auto block = [&](const std::string& bytes) {
    return sized(bytes.size() + 1, Lz4Literal(bytes));
  };
  const PageSpec page = IntegerPage();
  const std::string front = page.body.substr(0, 5);
  const std::string back = page.body.substr(5);
  for (const std::string& stored :
       {Lz4Literal(page.body), sized(page.body.size(), block(front) + block(back)),
        sized(front.size(), block(front)) + sized(back.size(), block(back))}) {
    ExpectColumn(InCodec(kLz4, page.Compressed(stored)), {7, kNull, 8});
  }
  ExpectColumn(InCodec(kLz4Raw, page.Compressed(Lz4Literal(page.body))), {7, kNull, 8});
  ExpectRefusal({{InCodec(kLz4, page.Compressed(Lz4Literal(front)))}, {3}}, "lz4 data is corrupt");
}

TEST(Writers, TheLastPackedRunLacksItsPadding) {
  const std::string two_of_eight_codes("\x08\x03\x01\x00", 4);
  ExpectColumn(StringColumn({Entries(), DataPage({1, 0, 1}, kRleDictionary, two_of_eight_codes)}),
               {kLong, kNull, "x"});
}

TEST(Writers, Version2CompressesOnlyValuesThatThereAre) {
  ExpectColumn(InCodec(kSnappy, DataPageV2({0, 0}, kPlain, "")), {kNull, kNull});
  const PageSpec page = DataPageV2({1}, kPlain, Raw(7));
  ExpectColumn(InCodec(kSnappy, page.Compressed(Hybrid(Numbers{1}, 1) + SnappyLiteral(Raw(7)))),
               {7});
  const Fields left_as_is = {
      {1, I32(1)}, {4, I32(kPlain)}, {5, I32(2)}, {6, I32(0)}, {7, Bool(false)}};
  ExpectColumn(InCodec(kSnappy, page.With(8, Struct(left_as_is))), {7});
}

TEST(Writers, OldArrowCompressedWhatItSaidWasNot) {
  const Fields left_as_is = {
      {1, I32(1)}, {4, I32(kPlain)}, {5, I32(2)}, {6, I32(0)}, {7, Bool(false)}};
  const PageSpec page = DataPageV2({1}, kPlain, Raw(7))
                            .Compressed(Hybrid(Numbers{1}, 1) + SnappyLiteral(Raw(7)))
                            .With(8, Struct(left_as_is));
  const auto read = [&](const char* writer) {
    const std::string bytes = FileSpec{{InCodec(kSnappy, page)}, {1}, {{6, Text(writer)}}}.Bytes();
    return ReadTable(ReadAll(Open(bytes), Options()).get());
  };
  EXPECT_EQ(read("parquet-cpp version 1.5.1-SNAPSHOT"), std::vector<Values>(1, Values{7}));
  EXPECT_THAT(ErrorFrom([&] { read("parquet-cpp-arrow version 4.0.0"); }).what(),
              HasSubstr("marked as not compressed"));
}

TEST(Writers, StreamsHaveSpareOrMissingBytes) {
  const Fields two_values = {{1, I32(2)}, {2, I32(kPlain)}, {3, I32(kRle)}};
  ExpectColumn({"n", kInt32, {IntegerPage().With(5, Struct(two_values))}}, {7, kNull});
  ExpectColumn(StringColumn({DictionaryPage(0, ""), DataPage({0, 0}, kRleDictionary, "")}),
               {kNull, kNull});
  const PageSpec index = {{{1, I32(1)}, {2, I32(3)}, {3, I32(3)}}, "abc"};
  ExpectColumn({"n", kInt32, {index, DataPage({}, kPlain, ""), IntegerPage()}}, {7, kNull, 8});
}

TEST(Writers, LevelsAreBitPacked) {
  const Fields packed = {{1, I32(3)}, {2, I32(kPlain)}, {3, I32(kBitPacked)}};
  const PageSpec page = IntegerPage().With(5, Struct(packed)).Compressed("\xC0" + Raw(7) + Raw(8));
  ExpectColumn({"n", kInt32, {page}}, {7, 8, kNull});
}

TEST(Writers, RowGroupsCountAndTheTotalDoesNot) {
  const FileSpec spec = {{{"n", kInt32, {IntegerPage()}}}, {3, 0, 3}, {{3, I64(1)}}};
  ExpectColumn(spec, {7, kNull, 8, 7, kNull, 8});
  const std::string bytes = spec.Bytes();
  EXPECT_EQ(kst_parquet_row_count(Open(bytes).get()), 6);
  EXPECT_EQ(kst_parquet_row_group_count(Open(bytes).get()), 3);
}

TEST(Writers, UnknownFieldsAndLogicalTypesAreSkipped) {
  const Thrift bools = {9, "\x21\x01\x02"};
  const Thrift map = {11, "\x01\x85\x01k\x02"};
  const Thrift unknown =
      Struct({{1, bools}, {2, map}, {3, {7, Raw(1.0)}}, {900, Text(std::string(100'000, 'x'))}});
  const Fields schema = {{10, Struct({{2000, unknown}})}, {50, unknown}};
  ExpectColumn(FileSpec{{{"n", kInt32, {IntegerPage().With(40, unknown)}, schema, {{60, unknown}}}},
                        {3},
                        {{70, unknown}}},
               {7, kNull, 8});
}

TEST(Refusals, NameFileColumnPageAndCause) {
  const PageSpec bad_text = DataPage({1}, kPlain, WithLength("\xFF"));
  ExpectRefusal({{StringColumn({Entries(), Coded(), bad_text})}, {4}},
                "f.parquet: column \"s\", row group 0, page 2: a string is not valid UTF-8");
  ExpectRefusal({{StringColumn({Coded()})}, {3}}, "dictionary page is missing");
  ExpectRefusal({{StringColumn({Entries(), Entries(), Coded()})}, {3}}, "follows another page");
  ExpectRefusal({{StringColumn({Entries(), Coded()})}, {2}}, "only 2 rows are left");
  ExpectRefusal({{StringColumn({Entries(), Coded()}, {{5, I64(2)}})}, {3}}, "2 values for 3 rows");
  ExpectRefusal({{StringColumn({Entries(), Coded()}, {{9, I64(-4)}})}, {3}}, "outside the file");
  ExpectRefusal({{StringColumn({DataPage({1}, 10, "")})}, {1}}, "encoding ALP", KST_UNSUPPORTED);
  ExpectRefusal({{StringColumn({DataPage({1}, 77, "")})}, {1}}, "encoding number 77",
                KST_UNSUPPORTED);
  ExpectRefusal({{InCodec(3, IntegerPage())}, {3}}, "codec LZO", KST_UNSUPPORTED);
}

TEST(Refusals, AChecksumCanBeSkipped) {
  const auto crc = static_cast<int32_t>(Crc32(IntegerPage().body));
  ExpectColumn({"n", kInt32, {IntegerPage().With(4, I32(crc))}}, {7, kNull, 8});
  const FileSpec wrong = {{{"n", kInt32, {IntegerPage().With(4, I32(crc ^ 1))}}}, {3}};
  ExpectRefusal(wrong, "page 0: the page's checksum does not match");
  kst_parquet_options options = Options();
  options.skip_checksums = 1;
  EXPECT_EQ(kst_table_row_count(ReadAll(Open(wrong.Bytes()), options).get()), 3);
}

TEST(Refusals, ForgedSizesAllocateLittle) {
  const PageSpec huge = IntegerPage().With(2, I32(INT32_MAX));
  ExpectRefusal({{InCodec(kSnappy, huge.Compressed(Varint(INT32_MAX) + "abc"))}, {3}}, "not hold");
  ExpectRefusal({{InCodec(kGzip, huge.Compressed(GzipMember("abc")))}, {3}}, "not hold");
  ExpectRefusal({{InCodec(kZstd, huge.Compressed(ZstdFrame("abc")))}, {3}}, "not hold");
  for (const int codec : {kBrotli, kLz4, kLz4Raw}) {
    ExpectRefusal({{InCodec(codec, huge.Compressed("\x06"))}, {3}}, "not hold");
  }
  ExpectRefusal({{InCodec(kUncompressed, huge.With(3, I32(INT32_MAX)))}, {3}}, "past the end");
  ExpectRefusal({{StringColumn({DictionaryPage(INT32_MAX, "abcd"), Coded()})}, {3}}, "cannot hold");
  ExpectRefusal({{StringColumn({Entries(), Coded()})}, {UINT32_MAX}}, "ends before its last row");
  ExpectRefusal({{StringColumn({})}, {int64_t{1} << 40}}, "over the limit", KST_UNSUPPORTED);
  ExpectRefusal({{{"f", kFixedLength, {}, {{2, I32(INT32_MAX)}}}}, {1}}, "over the limit",
                KST_UNSUPPORTED);
  ExpectRefusal({{}, {}, {{2, {9, "\xFC" + Varint(INT32_MAX)}}}}, "the footer is corrupt");
  ExpectRefusal({{}, {}, {{20, {12, std::string(100'000, '\x1C')}}}}, "nested too deeply");
}

TEST(Reading, ManyShortArraysReserveLittle) {
  std::vector<PageSpec> pages = {Entries()};
  for (int i = 0; i < 500; ++i) {
    pages.insert(pages.end(), {Coded(), DataPage({1}, kPlain, WithLength("y"))});
  }
  const std::string bytes = FileSpec{{StringColumn(pages)}, {2000}}.Bytes();
  const Budget budget;
  ReadAll(Open(bytes), Options(KST_STRINGS_DICTIONARY), budget.context());
  EXPECT_LT(budget.peak(), 1 << 20);
}

// Either gives valid arrays or is refused, with little memory and no read beyond the bytes.
kst_code ReadDamaged(const std::string& bytes, kst_string_layout strings) {
  Arena arena(Placement::kGuarded);
  kst_parquet_source source = {};
  source.size = bytes.size();
  source.bytes = std::copy(bytes.begin(), bytes.end(), arena.Allocate(source.size)) - source.size;
  const Budget budget;
  const Error error = ErrorFrom([&] {
    CheckAsArrow(ReadAll(Open(source, budget.context()), Options(strings), budget.context()));
  });
  if (error.code() != KST_OK) {
    EXPECT_THAT(error.code(), AnyOf(KST_CORRUPT, KST_UNSUPPORTED)) << error.what();
    EXPECT_THAT(error.what(), testing::StartsWith("f.parquet: "));
  }
  EXPECT_LT(budget.peak(), 1 << 20);
  return error.code();
}

TEST(Damage, EveryTruncationIsRefused) {
  const std::string bytes = Sample().Bytes();
  for (size_t size = 0; size < bytes.size(); ++size) {
    ASSERT_EQ(ReadDamaged(bytes.substr(0, size), KST_STRINGS_VIEW), KST_CORRUPT) << size;
  }
}

TEST(Damage, EveryFlippedByteIsSurvived) {
  const std::string bytes = Sample().Bytes();
  size_t n_refused = 0;
  for (size_t at = 0; at < bytes.size(); ++at) {
    for (const int flip : {0x01, 0x02, 0x10, 0x80, 0xFF}) {
      std::string damaged = bytes;
      damaged[at] = static_cast<char>(damaged[at] ^ flip);
      n_refused += ReadDamaged(damaged, kStringLayouts.at((at + flip) % 3)) != KST_OK ? 1 : 0;
      ASSERT_FALSE(HasFailure()) << "byte " << at << ", flip " << flip;
    }
  }
  EXPECT_GT(n_refused, bytes.size());
}

// Each row group would walk all the empty pages again.
TEST(Damage, ChunksMayNotOverlapManyTimesOver) {
  std::vector<PageSpec> pages(1000, DataPage({}, kPlain, ""));
  pages.push_back(IntegerPage());
  FileSpec spec = {{{"n", kInt32, pages}}, {3, 3}};
  ExpectColumn(spec, {7, kNull, 8, 7, kNull, 8});
  spec.row_groups.assign(100, 3);
  ExpectRefusal(spec, "the column chunks overlap");
}

// A column of the null type ignores any number of dictionaries.
// Each could otherwise lengthen its chunk by its header.
TEST(Damage, EvenAColumnOfTheNullTypeHasOneDictionary) {
  std::vector<PageSpec> pages(100, DictionaryPage(0, ""));
  const Fields size = {{7, I64(4 * std::ssize(pages[0].Bytes()))}};
  pages.push_back(DataPage({0}, kPlain, ""));
  const Fields null_type = {{10, Struct({{11, Struct({})}})}};
  ExpectRefusal({{{"n", kInt32, pages, null_type, size}}, {1}},
                "page 1: a dictionary follows another page");
}

// The footer claims that the strings are mostly codes, though one page is PLAIN.
TEST(Reading, GivesAGroupingCodesAndARestartedScanStringsAgain) {
  FileSpec spec = Sample();
  spec.columns[0].metadata = {{2, List({I32(kRleDictionary)})}, {6, I64(1)}};
  const std::string bytes = spec.Bytes();
  const char* const keys[] = {"s"};
  const char* const joined[] = {"n"};
  const TableHandle built =
      ReadAll(Open(FileSpec{{InCodec(0, IntegerPage())}, {3}}.Bytes()), Options());
  kst_join_inputs inputs = internal::Sized<kst_join_inputs>();
  inputs.right = built.get();
  inputs.left_keys = inputs.right_keys = joined;
  inputs.n_keys = 1;
  kst_group_options options = internal::Sized<kst_group_options>();
  options.by = keys;
  options.n_by = 1;

  for (const kst_string_layout strings : kStringLayouts) {
    InjectFailures([&](const kst_context& context) {
      const FileHandle file = Open(bytes);
      const ScanHandle scan = StartScan(file, Options(strings));
      CallOrThrow(kst_scan_join, scan.get(), &inputs, nullptr);
      kst_table* table = nullptr;
      CallOrThrow(kst_scan_group_by, scan.get(), &context, &options, &table);
      const TableHandle groups(table, kst_table_free);
      CheckAsArrow(groups);
      EXPECT_THAT(ReadTable(groups.get())[0],
                  testing::UnorderedElementsAre(Value(kLong), Value("x"), kNull));

      CallOrThrow(kst_scan_restart, scan.get(), StartScan(file, Options(strings)).release());
      CallOrThrow(kst_scan_read, scan.get(), nullptr, &table);
      const TableHandle rows(table, kst_table_free);
      CheckAsArrow(rows);
      EXPECT_THAT(ReadTable(rows.get())[0],
                  testing::UnorderedElementsAreArray(Values{kLong, "x", kLong, kNull, kLong, "x"}));
    });
  }
}

TEST(Reading, SurvivesRefusalAndCancellation) {
  const std::string bytes = Sample().Bytes();
  for (const kst_string_layout strings : kStringLayouts) {
    const Injected injected = InjectFailures([&](const kst_context& context) {
      const FileHandle file = Open(bytes, &context);
      ReadAll(file, Options(strings), &context);
      const ScanHandle scan = StartScan(file, Options(strings, 5));
      while (NextBatch(scan, &context)) continue;
    });
    EXPECT_GT(injected.refusals, 10);
    EXPECT_GT(injected.cancellations, 10);
  }
}

TEST(Reading, ACallbacksErrorComesThrough) {
  kst_parquet_source source = {};
  source.size = 100;
  source.read_at = [](void*, uint64_t, uint64_t, void*, kst_error* error) {
    return SetError(error, KST_IO, "the disk is gone");
  };
  const Error error = ErrorFrom([&] { Open(source, nullptr); });
  EXPECT_EQ(error.code(), KST_IO);
  EXPECT_STREQ(error.what(), "f.parquet: the disk is gone");
  source.read_at = [](void*, uint64_t, uint64_t, void*, kst_error* error) {
    return SetError(error, 42, "a code of its own");
  };
  EXPECT_EQ(ErrorFrom([&] { Open(source, nullptr); }).code(), KST_INVALID);
  source.path = "also a path";
  EXPECT_EQ(ErrorFrom([&] { Open(source, nullptr); }).code(), KST_INVALID);
}

TEST(Scanning, GivesWhatAReadGivesInBatchesThatOutliveIt) {
  FileSpec spec = Sample();
  spec.row_groups = {9, 9};
  const std::string bytes = spec.Bytes();
  const kst_context threads = ThreadedContext();
  for (const kst_string_layout strings : kStringLayouts) {
    std::vector<TableHandle> batches;
    for (const ScanHandle scan = StartScan(Open(bytes), Options(strings, 4));
         TableHandle batch = NextBatch(scan, &threads);) {
      EXPECT_LE(kst_table_row_count(batch.get()), 4);
      batches.push_back(std::move(batch));
    }
    std::vector<Values> scanned(spec.columns.size());
    for (const TableHandle& batch : batches) {
      const std::vector<Values> columns = ReadTable(batch.get());
      for (size_t i = 0; i < columns.size(); ++i) {
        scanned[i].insert(scanned[i].end(), columns[i].begin(), columns[i].end());
      }
    }
    EXPECT_EQ(scanned, ReadTable(ReadAll(Open(bytes), Options(strings), &threads).get()));
  }
}

TEST(Scanning, RepeatsItsFailure) {
  const std::string bytes = FileSpec{{{"n", kInt32, {IntegerPage()}}}, {4}}.Bytes();
  const ScanHandle scan = StartScan(Open(bytes), Options(KST_STRINGS_VIEW, 3));
  EXPECT_NE(NextBatch(scan), nullptr);
  for (int i = 0; i < 2; ++i) {
    EXPECT_THAT(ErrorFrom([&] { NextBatch(scan); }).what(), HasSubstr("before its last row"));
  }
}

TEST(Scanning, MemoryDoesNotGrowWithTheRowGroup) {
  const auto peak_for = [](size_t n_pages) {
    std::string strings;
    for (int i = 0; i < 500; ++i) strings += WithLength(kLong);
    const std::vector<PageSpec> pages(n_pages, DataPage(Numbers(500, 1), kPlain, strings));
    const std::string bytes = FileSpec{{StringColumn(pages)}, {std::ssize(pages) * 500}}.Bytes();
    const Budget budget;
    const ScanHandle scan = StartScan(Open(bytes), Options(KST_STRINGS_VIEW, 800));
    while (NextBatch(scan, budget.context())) continue;
    return budget.peak();
  };
  EXPECT_EQ(peak_for(200), peak_for(20));
}

}  // namespace
}  // namespace keyseat::test
