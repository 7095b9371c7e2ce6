// "decompress": cpu_decode's Snappy on every target against the library and `reference`, and a
// plugin's codec in the file reader.
#include "keyseat/sdk/decompress.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "hosts/samples/snappy_pages.h"
#include "keyseat/cpp/handle.hpp"
#include "keyseat/plugin.hpp"
#include "tests/parquet/page_host.h"
#include "tests/parquet/writer.h"
#include "tests/support/arena.h"
#include "tests/support/harness.h"

namespace keyseat::test {
namespace decompress {

using samples::SnappyCopyElement;
using samples::SnappyLiteralElement;
using testing::HasSubstr;

struct Sample {
  void Literal(const std::string& bytes, size_t width = 0) {
    elements += SnappyLiteralElement(bytes, width);
    text += bytes;
  }
  void Copy(size_t offset, size_t length, size_t width = 1) {
    elements += SnappyCopyElement(offset, length, width);
    for (size_t i = 0; i < length; ++i) text += text[text.size() - offset];
  }
  std::string stream() const { return Varint(text.size()) + elements; }

  std::string elements;
  std::string text;
};

std::string Noise(size_t size, std::mt19937_64& random) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

// Mostly short elements, as in numbers and text. One in `rarity` is of any other kind.
void Extend(Sample& sample, size_t n_elements, uint64_t rarity, std::mt19937_64& random) {
  for (size_t i = 0; i < n_elements; ++i) {
    const bool is_rare = random() % rarity == 0;
    const size_t width = is_rare ? random() % 5 : 0;
    if (sample.text.empty() || random() % 3 == 0) {
      sample.Literal(Noise(1 + (random() % (is_rare ? 100 : 16)), random), width);
      continue;
    }
    const size_t reach = std::min<size_t>(sample.text.size(), size_t{8} << (random() % 16));
    const size_t offset = random() % 50 == 0 ? reach : 1 + (random() % reach);
    sample.Copy(offset, 1 + (random() % (is_rare ? 64 : std::min<size_t>(offset, 33))), width);
  }
}

// As in a column of 64-bit numbers: mostly a literal and a copy that make eight bytes. One in
// `rarity` has other sizes or an offset that is no multiple of eight, or lacks one of the two.
void ExtendByWords(Sample& sample, size_t n_words, uint64_t rarity, std::mt19937_64& random) {
  if (sample.text.empty()) sample.Literal(Noise(8, random));
  for (size_t i = 0; i < n_words; ++i) {
    const bool is_rare = random() % rarity == 0;
    const size_t n_literal = is_rare ? random() % 10 : 1 + (random() % 4);
    const size_t n_copied = is_rare ? random() % 10 : 8 - n_literal;
    if (n_literal != 0) sample.Literal(Noise(n_literal, random));
    const size_t reach = std::min<size_t>(sample.text.size(), size_t{8} << (random() % 15));
    const size_t unit = is_rare ? 1 : 8;
    if (n_copied != 0) sample.Copy(unit * (1 + (random() % (reach / unit))), n_copied);
  }
}

// Both buffers end at unreadable memory. Nothing for a corrupt page.
std::optional<std::string> Expand(const KernelHandle& kernel, const std::string& stream,
                                  size_t size) {
  Arena arena(samples::Placement::kGuarded);
  uint8_t* in = arena.Allocate(stream.size());
  uint8_t* out = arena.Allocate(size);
  std::ranges::copy(stream, in);
  const kst_compressed_page page = {in, stream.size(), out, size};
  kst_decompression pages = {sizeof pages, 1, &page, 7};
  kst_call call = internal::Sized<kst_call>();
  call.method = "decompress";
  call.argument = &pages;
  const kst_code code = kst_kernel_call(kernel.get(), nullptr, &call, nullptr);
  EXPECT_THAT(std::pair(code, pages.n_done),
              testing::AnyOf(testing::Pair(KST_OK, 1), testing::Pair(KST_CORRUPT, 0)));
  if (code != KST_OK) return std::nullopt;
  return std::string(out, out + size);
}

class Snappy : public testing::Test {
 protected:
  Snappy() {
    std::vector<Implementation> all = Implementations();
    all.insert(all.begin(), {"cpu_codecs"});
    for (const auto& [plugin, simd] : all) {
      if (simd != nullptr && simd == std::string("portable")) continue;  // left to the library
      std::vector<kst_option> options = {{"codec", "SNAPPY"}};
      if (simd != nullptr) options.push_back({"simd", simd});
      kernels_.push_back(BindKernel(KST_OP_DECOMPRESS, {"(binary)"}, plugin, options));
    }
  }

  void ExpectAll(const std::string& stream, size_t size, const std::optional<std::string>& text) {
    for (size_t i = 0; i < kernels_.size(); ++i) {
      ASSERT_TRUE(Expand(kernels_[i], stream, size) == text) << "kernel " << i;
    }
  }
  void ExpectAll(const Sample& sample) {
    ExpectAll(sample.stream(), sample.text.size(), sample.text);
  }

  std::vector<KernelHandle> kernels_;  // the library's is first
  std::mt19937_64 random_{1};
};

TEST_F(Snappy, RandomElementsOfEveryKind) {
  for (size_t round = 0; round < 200; ++round) {
    Sample sample;
    Extend(sample, round % 50 == 49 ? 20'000 : round * 3, uint64_t{2} << (round % 9), random_);
    ExpectAll(sample);
  }
}

TEST_F(Snappy, WordsAloneAndBetweenOtherElements) {
  for (size_t round = 0; round < 100; ++round) {
    Sample sample;
    const size_t n_words = round % 25 == 24 ? 10'000 : round * 5;
    for (size_t i = 0; i <= round % 2; ++i) {
      if (i != 0) Extend(sample, n_words, 100, random_);
      ExtendByWords(sample, n_words, uint64_t{2} << (round % 7), random_);
    }
    ExpectAll(sample);
    const size_t size = sample.text.size() - 1 - (round % 8);
    ExpectAll(Varint(size) + sample.elements, size, std::nullopt);
  }
}

TEST_F(Snappy, EveryShortOffsetWithEveryLength) {
  Sample sample;
  sample.Literal(Noise(2000, random_));
  for (size_t offset = 1; offset <= 70; ++offset) {
    for (size_t length = 1; length <= 64; ++length) {
      sample.Literal(Noise(std::min<size_t>(offset, 15), random_));
      sample.Copy(offset, length);
    }
  }
  ExpectAll(sample);
}

TEST_F(Snappy, ACopyReachesTheFirstByteAndNoFurther) {
  for (const size_t size : {1, 70, 300, 1100, 2047, 65'533, 65'534, 65'535, 70'000}) {
    for (const size_t beyond : {0, 1}) {
      Sample sample;
      sample.Literal(Noise(size - std::min<size_t>(size - 1, 9), random_));
      while (sample.text.size() < size) sample.Literal("x");
      sample.elements += SnappyCopyElement(size + beyond, 1);
      sample.text += sample.text[0];
      Extend(sample, 100, 1000, random_);
      ExpectAll(sample.stream(), sample.text.size(),
                beyond == 0 ? std::optional(sample.text) : std::nullopt);
    }
  }
}

TEST_F(Snappy, OffsetZeroIsCorrupt) {
  for (const size_t width : {1, 2, 4}) {
    Sample sample;
    Extend(sample, 300, 1000, random_);
    sample.elements += SnappyCopyElement(0, 4, width);
    sample.text += "none";
    Extend(sample, 300, 1000, random_);
    ExpectAll(sample.stream(), sample.text.size(), std::nullopt);
  }
}

TEST_F(Snappy, ElementsMustFillTheOutputExactly) {
  Sample sample;
  Extend(sample, 400, 30, random_);
  const size_t size = sample.text.size();
  for (size_t cut = 1; cut < 150; ++cut) {
    ExpectAll(sample.stream().substr(0, sample.stream().size() - cut), size, std::nullopt);
    ExpectAll(Varint(size - (7 * cut)) + sample.elements, size - (7 * cut), std::nullopt);
  }
  ExpectAll(sample.stream(), size + 1, std::nullopt);
  ExpectAll("", 0, std::nullopt);
  ExpectAll("\x81\x80\x80\x80\x10" + SnappyLiteralElement("x"), 1, std::nullopt);
}

TEST_F(Snappy, DamagedStreamsEndAsInTheLibrary) {
  int n_accepted = 0;
  for (size_t round = 0; round < 400; ++round) {
    Sample sample;
    (round % 2 == 0 ? Extend : ExtendByWords)(sample, 1 + round, 20, random_);
    std::string stream = sample.stream();
    stream[random_() % stream.size()] = static_cast<char>(random_());
    const std::optional<std::string> text = Expand(kernels_[0], stream, sample.text.size());
    n_accepted += text ? 1 : 0;
    ExpectAll(stream, sample.text.size(), text);
  }
  EXPECT_THAT(n_accepted, testing::AllOf(testing::Gt(40), testing::Lt(360)));
}

TEST_F(Snappy, AHostMustNameTheMethodAndKeepPagesSmall) {
  const kst_compressed_page page = {"", uint64_t{1} << 31, nullptr, 1};
  kst_decompression pages = {sizeof pages, 1, &page, 0};
  kst_call call = internal::Sized<kst_call>();
  call.argument = &pages;
  const auto refusal = [&] {
    return ErrorFrom([&] { CallOrThrow(kst_kernel_call, kernels_[0].get(), nullptr, &call); });
  };
  EXPECT_THAT(refusal().what(), HasSubstr("needs the method"));
  call.method = "check_sizes";
  EXPECT_THAT(refusal().what(), HasSubstr("smaller than 2 GiB"));
}

// A stand-in codec, whose pages are their bytes backwards behind a '<'.
class Backwards {
 public:
  static constexpr uint32_t kPagesPerCall = 3;
  static inline std::vector<size_t> call_sizes;

  Backwards(const Binding& binding, const char* codec) { RequireCodec(binding, codec); }

  static bool CanHold(std::span<const uint8_t> in, uint64_t size) { return in.size() == size + 1; }

  static size_t Decompress(const kst_context& /*context*/,
                           std::span<const kst_compressed_page> pages) {
    call_sizes.push_back(pages.size());
    for (size_t i = 0; i < pages.size(); ++i) {
      const std::span in = InputOf(pages[i]);
      if (!CanHold(in, pages[i].out_size) || in[0] != '<') return i;
      std::ranges::reverse_copy(in.subspan(1), OutputOf(pages[i]).begin());
    }
    return pages.size();
  }

  static PageSpec Of(const PageSpec& page, char mark = '<') {
    return page.Compressed(mark + std::string(page.body.rbegin(), page.body.rend()));
  }
};

KEYSEAT_STATIC_PLUGIN(backwards_plugin, plugin, "backwards", "1", "Two codecs") {
  for (const char* codec : {"LZO", "SNAPPY"}) {
    plugin.Add<DecompressOperation<Backwards>>(
        {.name = std::string("backwards_") + codec, .pattern = "(binary)", .options = "codec"},
        codec);
  }
}

constexpr int kLzo = 3;

Values ReadWithPlugin(int codec, const std::vector<PageSpec>& pages, int64_t n_rows) {
  const std::string bytes =
      FileSpec{{{"n", kInt32, pages, {}, {{4, I32(codec)}}}}, {n_rows}}.Bytes();
  kst_registry* made = nullptr;
  CallOrThrow(kst_registry_create, nullptr, &made);
  const std::unique_ptr<kst_registry, decltype(&kst_registry_free)> registry(made,
                                                                             kst_registry_free);
  CallOrThrow(kst_registry_load_static, made, backwards_plugin);
  kst_parquet_source source = internal::Sized<kst_parquet_source>();
  source.bytes = bytes.data();
  source.size = bytes.size();
  kst_parquet* opened = nullptr;
  CallOrThrow(kst_parquet_open, made, nullptr, &source, &opened);
  const std::unique_ptr<kst_parquet, decltype(&kst_parquet_free)> file(opened, kst_parquet_free);
  kst_table* table = nullptr;
  Backwards::call_sizes.clear();
  CallOrThrow(kst_parquet_read, opened, nullptr, nullptr, &table);
  return ReadTable(TableHandle(table, kst_table_free).get())[0];
}

// A dictionary, and four pages of one row.
std::vector<PageSpec> BackwardsPages(int corrupt = -1) {
  std::vector<PageSpec> pages = {DictionaryPage(2, Raw(7) + Raw(8)),
                                 DataPage({1}, kRleDictionary, Codes({1}, 1)),
                                 DataPage({1}, kRleDictionary, Codes({0}, 1)),
                                 DataPage({1}, kPlain, Raw(9)), DataPage({1}, kPlain, Raw(10))};
  for (int i = 0; i < std::ssize(pages); ++i) {
    pages[i] = Backwards::Of(pages[i], i == corrupt ? '?' : '<');
  }
  return pages;
}

TEST(PluginCodec, AddsACodecOrReplacesOneAndGetsSeveralPagesAtOnce) {
  for (const int codec : {kLzo, int{kSnappy}}) {
    EXPECT_EQ(ReadWithPlugin(codec, BackwardsPages(), 4), (Values{8, 7, 9, 10}));
    EXPECT_THAT(Backwards::call_sizes, testing::ElementsAre(3, 2));
  }
}

TEST(PluginCodec, TheErrorNamesTheBadPageAmongSeveral) {
  for (int page = 0; page < 5; ++page) {
    const Error error = ErrorFrom([&] { ReadWithPlugin(kLzo, BackwardsPages(page), 4); });
    EXPECT_EQ(error.code(), KST_CORRUPT);
    EXPECT_THAT(error.what(),
                HasSubstr("page " + std::to_string(page) + ": its lzo data is corrupt"));
  }
}

}  // namespace decompress
}  // namespace keyseat::test
