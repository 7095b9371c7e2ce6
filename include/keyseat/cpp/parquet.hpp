// Parquet at the table level: reads files into tables.
#ifndef KEYSEAT_CPP_PARQUET_HPP_
#define KEYSEAT_CPP_PARQUET_HPP_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <span>
#include <string>
#include <vector>

#include "keyseat/cpp/context.hpp"
#include "keyseat/cpp/expr.hpp"
#include "keyseat/cpp/handle.hpp"
#include "keyseat/cpp/registry.hpp"
#include "keyseat/cpp/table.hpp"
#include "keyseat/cpp/type.hpp"
#include "keyseat/host/parquet.h"

namespace keyseat {

// See kst_parquet_options.
struct ParquetOptions {
  std::optional<std::vector<std::string>> columns = {};  // unset for all
  std::optional<std::vector<uint32_t>> row_groups = {};  // unset for all
  kst_string_layout strings = KST_STRINGS_VIEW;
  uint32_t batch_rows = 0;  // 0 for the library's choice
  bool verify_checksums = true;
  std::string int96_unit = {};  // empty for a default that depends on the writer
  KernelChoice choice = {};
  bool union_by_name = false;
  std::string where = {};  // a condition on the rows, as text; empty for all rows
};

namespace internal {

class CParquetOptions {
 public:
  explicit CParquetOptions(const ParquetOptions& options) : choice_(options.choice) {
    if (options.columns.has_value()) {
      columns_ = CStrings(*options.columns);
      options_.columns = columns_.data();
      options_.n_columns = columns_.size();
    }
    if (options.row_groups.has_value()) {
      // An empty vector's null pointer would mean every row group.
      options_.row_groups = options.row_groups->empty() ? &kNoGroup : options.row_groups->data();
      options_.n_row_groups = options.row_groups->size();
    }
    options_.strings = options.strings;
    options_.batch_rows = options.batch_rows;
    options_.skip_checksums = options.verify_checksums ? 0 : 1;
    options_.int96_unit = CStringOrNull(options.int96_unit);
    options_.choice = choice_.get();
    options_.union_by_name = options.union_by_name ? 1 : 0;
    if (!options.where.empty()) options_.where = where_.emplace(Expr::Parse(options.where)).get();
  }

  const kst_parquet_options* get() const { return &options_; }

 private:
  static constexpr uint32_t kNoGroup = 0;

  std::vector<const char*> columns_;
  CChoice choice_;
  std::optional<Expr> where_;
  kst_parquet_options options_ = Sized<kst_parquet_options>();
};

}  // namespace internal

// One file or several, whose footers have been read.
class ParquetFile : public internal::Handle<kst_parquet, kst_parquet_free> {
 public:
  using Handle::Handle;
  ParquetFile(const Registry& registry, ContextRef context, const kst_parquet_source& source)
      : Handle(internal::ResultOf<kst_parquet*>(kst_parquet_open, registry.get(), context.get(),
                                                &source)) {}

  static ParquetFile Open(const Registry& registry, ContextRef context, const std::string& path) {
    auto source = internal::Sized<kst_parquet_source>();
    source.path = internal::CString(path);
    return {registry, context, source};
  }

  // Files, folders and globs, except the files that a read with these options does not need. See
  // kst_parquet_open_paths and kst_parquet_open_filtered.
  static ParquetFile OpenPaths(const Registry& registry, ContextRef context,
                               std::span<const std::string> paths,
                               const ParquetOptions& options = {}) {
    return ParquetFile(internal::ResultOf<kst_parquet*>(
        kst_parquet_open_filtered, registry.get(), context.get(), internal::CStrings(paths).data(),
        paths.size(), internal::CParquetOptions(options).get()));
  }

  // `bytes` must outlive the file and its scans. `name` is for messages.
  static ParquetFile FromBytes(const Registry& registry, ContextRef context,
                               std::span<const std::byte> bytes, const std::string& name = {}) {
    auto source = internal::Sized<kst_parquet_source>();
    source.bytes = bytes.empty() ? static_cast<const void*>("") : bytes.data();
    source.size = bytes.size();
    source.name = internal::CStringOrNull(name);
    return {registry, context, source};
  }
  template <std::ranges::contiguous_range Bytes>
    requires(!std::ranges::borrowed_range<Bytes>)
  static void FromBytes(const Registry&, ContextRef, Bytes&&, const std::string& = {}) = delete;

  uint64_t row_count() const { return kst_parquet_row_count(get()); }
  uint64_t row_group_count() const { return kst_parquet_row_group_count(get()); }

  std::vector<std::string> FileNames() const {
    std::vector<std::string> names;
    while (const char* name = kst_parquet_file_name(get(), names.size())) names.emplace_back(name);
    return names;
  }

  // In any of the files or their folders, even if it cannot be read.
  bool HasColumn(const std::string& name) const {
    return kst_parquet_has_column(get(), internal::CString(name)) != 0;
  }

  // Those names, sorted. Signature() has the columns' order.
  std::vector<std::string> ColumnNames() const {
    std::vector<std::string> names;
    while (const char* name = kst_parquet_column_name(get(), names.size())) {
      names.emplace_back(name);
    }
    return names;
  }

  // Statistics for each row group, of one column or of whole row groups. See
  // kst_parquet_statistics.
  Table Statistics(ContextRef context, const std::optional<std::string>& column,
                   const ParquetOptions& options = {}) const {
    return Table::From(kst_parquet_statistics, get(), context.get(),
                       column.has_value() ? internal::CString(*column) : nullptr,
                       internal::CParquetOptions(options).get());
  }

  // The signature that a read with these options returns.
  Type Signature(const ParquetOptions& options = {}) const {
    return Type(internal::ResultOf<const kst_type*>(kst_parquet_signature, get(),
                                                    internal::CParquetOptions(options).get()));
  }

  Table Read(ContextRef context, const ParquetOptions& options = {}) const {
    return Table::From(kst_parquet_read, get(), context.get(),
                       internal::CParquetOptions(options).get());
  }
};

// See kst_parquet_explain.
inline std::string ExplainRead(const ParquetFile& file, kst_device device,
                               const ParquetOptions& options = {}) {
  return internal::TextOf(kst_parquet_explain, file.get(), device,
                          internal::CParquetOptions(options).get());
}

}  // namespace keyseat

#endif  // KEYSEAT_CPP_PARQUET_HPP_
