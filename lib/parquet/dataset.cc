#include "lib/parquet/dataset.h"

#include <algorithm>
#include <functional>
#include <mutex>
#include <string_view>
#include <system_error>
#include <utility>

#include "keyseat/sdk/tasks.hpp"
#include "lib/parquet/codecs.h"
#include "lib/parquet/folder_pruning.h"
#include "lib/parquet/paths.h"
#include "lib/parquet/spark.h"
#include "lib/types/metadata.h"
#include "lib/types/text.h"

namespace keyseat::lib::parquet {
namespace {

std::shared_ptr<const File> OpenPath(const kst_context& context,
                                     const std::filesystem::path& directory,
                                     const std::string& name) {
  const std::filesystem::path path = directory / name;
  kst_parquet_source source = {};
  source.struct_size = sizeof source;
  source.path = path.c_str();
  source.name = name.c_str();
  return std::make_shared<File>(context, source);
}

void AppendExtensionParameters(const kst_type& type, std::string& text) {
  const std::string_view parameters = ExtensionParameters(type);
  if (type.id == KST_TYPE_EXTENSION) text += Cat(" ", parameters.size(), ":", parameters);
  for (const kst_type* child : Children(type)) AppendExtensionParameters(*child, text);
}

// The stored schema's own bytes would not do: they may describe each file's own rows.
std::string SchemaText(const File& file) {
  std::string text(file.footer.schema_bytes.begin(), file.footer.schema_bytes.end());
  text += IsFromSpark(file.footer) ? '1' : '0';
  if (file.stored == nullptr) return text;
  for (const bool is_stored : file.stores_order) text += is_stored ? '1' : '0';
  text += FormatSignature(*file.stored);
  AppendExtensionParameters(*file.stored, text);
  return text;
}

Dataset::Version VersionOf(const File& file) {
  return {file.source.size(), file.source.modified_at(),
          Crc32({file.footer_bytes.data(), file.footer_bytes.size()})};
}

Dataset::Member Summarize(const File& file) {
  Dataset::Member member = {file.source.name(), VersionOf(file), nullptr, 0, {}};
  for (const RowGroup& group : file.footer.row_groups) {
    member.group_rows.push_back(static_cast<uint32_t>(group.n_rows));
  }
  return member;
}

bool IsOpened(const Dataset::Member& member) { return !member.name.empty(); }

}  // namespace

Dataset::Dataset(const kst_context& context, const kst_parquet_source& source)
    : first_(std::make_shared<File>(context, source)) {
  members_.push_back(Summarize(*first_));
  NumberRowGroups();
  ListColumnNames();
}

Dataset::Dataset(const Registry& registry, const kst_context& context,
                 std::span<const char* const> paths, const kst_parquet_options& options) {
  if (paths.empty()) throw Invalid("the list of paths is empty");
  std::vector<FoundFile> files;
  for (const char* path : paths) {
    if (path == nullptr) throw Invalid("one of the paths is NULL");
    const std::vector<FoundFile> found = ExpandPath(context, path);
    files.insert(files.end(), found.begin(), found.end());
  }
  std::error_code removed;  // and then only absolute paths have files
  directory_ = std::filesystem::current_path(removed);
  folder_columns_ = FindFolderColumns(files);
  members_.resize(files.size());
  const bool has_same_folders = std::ranges::all_of(
      folder_columns_,
      [&](const FolderColumn& folder) { return folder.values.size() == files.size(); });
  const bool may_skip = options.where != nullptr && options.row_groups == nullptr &&
                        options.union_by_name == 0 && !folder_columns_.empty() && has_same_folders;
  if (may_skip) {
    // The first file shows which folders are hidden by stored columns.
    ReadFooters(context, std::span(files).first(1), {true});
    ReadFooters(context, files, NeededMembers(registry, context, options));
  }
  // If two files differ, a third may widen a type or hide a folder, and so change the result.
  if (!may_skip || schemas_.size() > 1) {
    ReadFooters(context, files, std::vector<bool>(files.size(), true));
  }
  DropUnopenedMembers();
  NumberRowGroups();
  ListColumnNames();
}

void Dataset::ReadFooters(const kst_context& context, std::span<const FoundFile> files,
                          const std::vector<bool>& wanted) {
  std::vector<size_t> unread;
  for (size_t i = 0; i < files.size(); ++i) {
    if (wanted[i] && !IsOpened(members_[i])) unread.push_back(i);
  }
  std::mutex schemas_mutex;
  ParallelFor(context, unread.size(), [&](const kst_context& task, uint64_t n) {
    const size_t i = unread[n];
    std::shared_ptr<const File> file = OpenPath(task, i == 0 ? "" : directory_, files[i].name);
    members_[i] = Summarize(*file);
    if (members_.size() > 1) {
      std::string text = SchemaText(*file);
      const std::scoped_lock lock(schemas_mutex);
      const auto [schema, is_new] = schemas_.insert(std::move(text));
      members_[i].schema = &*schema;
      if (is_new) {
        for (const Field& field : file->fields) stored_names_.emplace(field.node().name);
      }
    }
    if (i == 0) first_ = std::move(file);
  });
}

void Dataset::DropUnopenedMembers() {
  if (std::ranges::all_of(members_, IsOpened)) return;
  for (FolderColumn& folder : folder_columns_) {
    decltype(folder.values) kept;
    auto& unopened = unopened_folders_.emplace_back(FolderColumn{folder.type, {}}).values;
    for (auto& [member, value] : folder.values) {
      auto& values = IsOpened(members_[member]) ? kept : unopened;
      values.emplace(values.size(), std::move(value));
    }
    folder.values = std::move(kept);
  }
  n_unopened_files_ = std::erase_if(members_, std::not_fn(IsOpened));
}

bool Dataset::StoresColumn(std::string_view name) const {
  return stored_names_.contains(name) || std::ranges::any_of(first_->fields, [&](auto& field) {
           return field.node().name == name;
         });
}

bool Dataset::HasColumn(std::string_view name) const {
  return std::ranges::binary_search(column_names_, name, std::less<>());
}

std::vector<bool> Dataset::NeededMembers(const Registry& registry, const kst_context& context,
                                         const kst_parquet_options& options) const {
  std::vector<const FolderColumn*> columns;
  for (const FolderColumn& folder : folder_columns_) {
    if (folder.values.size() == members_.size() && !StoresColumn(folder.type->name)) {
      columns.push_back(&folder);
    }
  }
  return PruneByFolders(registry, context, options, columns, members_.size());
}

void Dataset::CheckUnopenedAreRuledOut(const Registry& registry, const kst_context& context,
                                       const kst_parquet_options& options) const {
  if (n_unopened_files_ == 0 || options.row_groups != nullptr) return;
  std::vector<const FolderColumn*> columns;
  for (const FolderColumn& folder : unopened_folders_) {
    if (!StoresColumn(folder.type->name)) columns.push_back(&folder);
  }
  const auto n_needed = std::ranges::count(
      PruneByFolders(registry, context, options, columns, n_unopened_files_), true);
  if (n_needed == 0) return;
  throw Invalid("the files were opened for another `where`, and this read needs ", n_needed,
                " that were left out; open them again");
}

void Dataset::NumberRowGroups() {
  for (Member& member : members_) {
    member.first_group = n_row_groups_;
    n_row_groups_ += member.group_rows.size();
    for (const uint32_t rows : member.group_rows) n_rows_ += rows;
  }
  if (n_row_groups_ <= UINT32_MAX) return;
  throw Unsupported(n_row_groups_, " row groups are over the limit of ", UINT32_MAX);
}

void Dataset::ListColumnNames() {
  column_names_.assign(stored_names_.begin(), stored_names_.end());
  if (stored_names_.empty()) {
    for (const Field& field : first_->fields) column_names_.emplace_back(field.node().name);
  }
  for (const FolderColumn& folder : folder_columns_) column_names_.emplace_back(folder.type->name);
  std::ranges::sort(column_names_);
  column_names_.erase(std::ranges::unique(column_names_).begin(), column_names_.end());
}

size_t Dataset::MemberOf(uint64_t row_group) const {
  const auto after = std::ranges::upper_bound(members_, row_group, {}, &Member::first_group);
  return static_cast<size_t>(after - members_.begin()) - 1;
}

std::shared_ptr<const File> Dataset::OpenMember(const kst_context& context, size_t index) const {
  if (index == 0) return first_;
  const Member& member = members_[index];
  std::shared_ptr<const File> file = OpenPath(context, directory_, member.name);
  // A checksum can be forged, and plans rely on the schema and the row groups.
  const Member now = Summarize(*file);
  if (now.version == member.version && now.group_rows == member.group_rows &&
      SchemaText(*file) == *member.schema) {
    return file;
  }
  throw IoError(member.name, ": ", kFileChanged);
}

}  // namespace keyseat::lib::parquet
