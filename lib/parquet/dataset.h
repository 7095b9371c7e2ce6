// One or many files as one table, whose row groups are numbered straight through.
#ifndef KEYSEAT_LIB_PARQUET_DATASET_H_
#define KEYSEAT_LIB_PARQUET_DATASET_H_

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "keyseat/abi/context.h"
#include "keyseat/host/parquet.h"
#include "lib/parquet/file.h"
#include "lib/parquet/folder_columns.h"
#include "lib/parquet/statistics_cache.h"
#include "lib/registry/registry.h"

namespace keyseat::lib::parquet {

// Only the first file stays open. Of the others it keeps a few numbers, and opens them on demand.
// Immutable, but for its cache of statistics.
class Dataset {
 public:
  // Tells a file from one that has replaced it. Inode numbers are not stable on every mount.
  struct Version {
    bool operator==(const Version&) const = default;

    uint64_t size = 0;
    int64_t modified_at = 0;
    uint32_t footer_checksum = 0;
  };

  struct Member {
    std::string name;
    Version version;
    const std::string* schema = nullptr;  // one for all files whose columns are the same
    uint64_t first_group = 0;
    std::vector<uint32_t> group_rows;
  };

  Dataset(const kst_context& context, const kst_parquet_source& source);
  // Each path is a file, a folder or a glob. Reading each footer is a task. Files that a read with
  // these options does not need are no members; see kst_parquet_open_filtered.
  Dataset(const Registry& registry, const kst_context& context, std::span<const char* const> paths,
          const kst_parquet_options& options);

  const std::vector<Member>& members() const { return members_; }
  const std::vector<FolderColumn>& folder_columns() const { return folder_columns_; }
  const File& first() const { return *first_; }
  uint64_t n_rows() const { return n_rows_; }
  uint64_t n_row_groups() const { return n_row_groups_; }
  StatisticsCache& statistics() const { return statistics_; }
  size_t n_unopened_files() const { return n_unopened_files_; }

  // The columns of all files and folders, readable or not. Sorted and distinct.
  const std::vector<std::string>& column_names() const { return column_names_; }
  bool HasColumn(std::string_view name) const;

  // For each member, whether its folders' values allow the options' `where` to be true.
  std::vector<bool> NeededMembers(const Registry& registry, const kst_context& context,
                                  const kst_parquet_options& options) const;

  // Fails if a read with these options might have rows in a file that was left unopened. Row
  // groups that are chosen by number are all in the others.
  void CheckUnopenedAreRuledOut(const Registry& registry, const kst_context& context,
                                const kst_parquet_options& options) const;

  // The member that has a row group.
  size_t MemberOf(uint64_t row_group) const;
  // Fails if the file is no longer what it was.
  std::shared_ptr<const File> OpenMember(const kst_context& context, size_t index) const;

 private:
  bool StoresColumn(std::string_view name) const;
  // Of the wanted members whose footers have not been read yet.
  void ReadFooters(const kst_context& context, std::span<const FoundFile> files,
                   const std::vector<bool>& wanted);
  void DropUnopenedMembers();
  void NumberRowGroups();
  void ListColumnNames();

  std::filesystem::path directory_;  // the working one when the files were opened
  std::shared_ptr<const File> first_;
  std::vector<FolderColumn> folder_columns_;
  std::vector<FolderColumn>
      unopened_folders_;  // the same columns, for the files that are no members
  std::set<std::string> schemas_;
  std::set<std::string, std::less<>> stored_names_;  // of the files, if there are several
  std::vector<std::string> column_names_;
  std::vector<Member> members_;
  uint64_t n_rows_ = 0;
  uint64_t n_row_groups_ = 0;
  size_t n_unopened_files_ = 0;
  mutable StatisticsCache statistics_;
};

}  // namespace keyseat::lib::parquet

#endif  // KEYSEAT_LIB_PARQUET_DATASET_H_
