#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "keyseat/host/parquet.h"
#include "lib/api/entry.h"
#include "lib/api/scan_handle.h"
#include "lib/api/table_call.h"
#include "lib/arrow/table.h"
#include "lib/arrow/transfer.h"
#include "lib/parquet/dataset.h"
#include "lib/parquet/explain_filter.h"
#include "lib/parquet/placement.h"
#include "lib/parquet/pruning.h"
#include "lib/parquet/read.h"
#include "lib/parquet/selection.h"
#include "lib/parquet/statistics.h"
#include "lib/registry/registry.h"
#include "lib/runtime/context.h"
#include "lib/types/type.h"

using namespace keyseat::lib;  // NOLINT(google-build-using-namespace)

struct kst_parquet {
  std::shared_ptr<const Registry> registry;
  std::shared_ptr<const parquet::Dataset> dataset;
};

namespace {

// Footers are read on the host, whatever the device.
kst_context ContextOnCpu(const Registry& registry, const kst_context* given) {
  kst_context context = ReadSized(given, "kst_context");
  CheckDevice(context.device);
  context.device = KST_DEVICE_CPU;
  return registry.Context(&context);
}

parquet::Selection Select(const kst_parquet& file, const kst_context& context,
                          const kst_parquet_options* options) {
  return {file.registry, file.dataset, context, options, context.device};
}

parquet::Selection SelectToRead(const kst_parquet& file, const kst_context& context,
                                const kst_parquet_options* options) {
  file.dataset->first().CheckUnchanged(context);
  parquet::Selection selection = Select(file, context, options);
  file.dataset->CheckUnopenedAreRuledOut(*file.registry, context,
                                         ReadSized(options, "kst_parquet_options"));
  for (const uint64_t n_rows : selection.skipped_files()) {
    parquet::RecordSkip(context, "folder", n_rows);
  }
  return selection;
}

}  // namespace

kst_code kst_parquet_open(const kst_registry* registry, const kst_context* context,
                          const kst_parquet_source* source, kst_parquet** file, kst_error* error) {
  return Entry(error, {{registry, "registry"}, {source, "source"}, {file, "file"}}, [&] {
    const kst_context resolved = ContextOnCpu(*registry->shared, context);
    const kst_parquet_source checked = ReadSized(source, "kst_parquet_source");
    *file =
        new kst_parquet{registry->shared, std::make_shared<parquet::Dataset>(resolved, checked)};
  });
}

kst_code kst_parquet_open_paths(const kst_registry* registry, const kst_context* context,
                                const char* const* paths, uint64_t n_paths, kst_parquet** file,
                                kst_error* error) {
  return kst_parquet_open_filtered(registry, context, paths, n_paths, nullptr, file, error);
}

kst_code kst_parquet_open_filtered(const kst_registry* registry, const kst_context* context,
                                   const char* const* paths, uint64_t n_paths,
                                   const kst_parquet_options* options, kst_parquet** file,
                                   kst_error* error) {
  return Entry(error, {{registry, "registry"}, {paths, "paths"}, {file, "file"}}, [&] {
    const kst_context resolved = ContextOnCpu(*registry->shared, context);
    auto dataset =
        std::make_shared<parquet::Dataset>(*registry->shared, resolved, std::span(paths, n_paths),
                                           ReadSized(options, "kst_parquet_options"));
    *file = new kst_parquet{registry->shared, std::move(dataset)};
  });
}

void kst_parquet_free(kst_parquet* file) { delete file; }

const char* kst_parquet_file_name(const kst_parquet* file, uint64_t index) {
  if (file == nullptr || index >= file->dataset->members().size()) return nullptr;
  return file->dataset->members()[index].name.c_str();
}

int kst_parquet_has_column(const kst_parquet* file, const char* name) {
  return file != nullptr && name != nullptr && file->dataset->HasColumn(name) ? 1 : 0;
}

const char* kst_parquet_column_name(const kst_parquet* file, uint64_t index) {
  if (file == nullptr || index >= file->dataset->column_names().size()) return nullptr;
  return file->dataset->column_names()[index].c_str();
}

uint64_t kst_parquet_row_count(const kst_parquet* file) {
  return file == nullptr ? 0 : file->dataset->n_rows();
}

uint64_t kst_parquet_row_group_count(const kst_parquet* file) {
  return file == nullptr ? 0 : file->dataset->n_row_groups();
}

kst_code kst_parquet_signature(const kst_parquet* file, const kst_parquet_options* options,
                               const kst_type** signature, kst_error* error) {
  return Entry(error, {{file, "file"}, {signature, "signature"}}, [&] {
    *signature = ToHostType(Select(*file, file->registry->Context(nullptr), options).signature());
  });
}

kst_code kst_parquet_statistics(const kst_parquet* file, const kst_context* context,
                                const char* column, const kst_parquet_options* options,
                                kst_table** table, kst_error* error) {
  return Entry(error, {{file, "file"}, {table, "table"}}, [&] {
    const kst_context resolved = file->registry->Context(context);
    kst_parquet_options narrowed = ReadSized(options, "kst_parquet_options");
    narrowed.columns = &column;
    narrowed.n_columns = column == nullptr ? 0 : 1;
    const kst_context on_cpu = ContextOnCpu(*file->registry, context);
    parquet::Selection selection = Select(*file, on_cpu, &narrowed);
    selection.UseCachedStatistics(on_cpu);
    DeliverTable(file->registry, resolved, table, [&] {
      Table result = parquet::Statistics(selection, on_cpu, column != nullptr);
      return keyseat::OnCpu(resolved) ? result : UploadTable(resolved, result);
    });
  });
}

kst_code kst_parquet_read(const kst_parquet* file, const kst_context* context,
                          const kst_parquet_options* options, kst_table** table, kst_error* error) {
  return Entry(error, {{file, "file"}, {table, "table"}}, [&] {
    const kst_context resolved = file->registry->Context(context);
    parquet::Selection selection = SelectToRead(*file, resolved, options);
    selection.UseCachedStatistics(resolved);
    DeliverTable(file->registry, resolved, table, [&] {
      return ScanRows{parquet::Read(selection, resolved),
                      std::vector(selection.signature()->n_children, true)};
    });
  });
}

kst_code kst_parquet_explain(const kst_parquet* file, kst_device device,
                             const kst_parquet_options* options, char** text, kst_error* error) {
  return Entry(error, {{file, "file"}, {text, "text"}}, [&] {
    CheckDevice(device);
    const kst_context on_cpu = file->registry->Context(nullptr);
    const parquet::Selection selection(file->registry, file->dataset, on_cpu, options, device);
    *text = ToHostText(parquet::ExplainPlacement(selection, on_cpu) +
                       parquet::ExplainFilter(selection, on_cpu));
  });
}

kst_code kst_scan_create(const kst_parquet* file, const kst_context* context,
                         const kst_parquet_options* options, kst_scan** scan, kst_error* error) {
  return Entry(error, {{file, "file"}, {scan, "scan"}}, [&] {
    const kst_context resolved = file->registry->Context(context);
    *scan = new kst_scan(file->registry, resolved,
                         NewParquetSource(SelectToRead(*file, resolved, options)));
  });
}
