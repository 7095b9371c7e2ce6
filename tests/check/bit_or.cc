// An aggregate function that only a plugin has.
#include "keyseat/sdk/aggregate_function.hpp"

namespace {

struct BitOr {
  static constexpr const char* kName = "bit_or";

  void Add(int64_t value) { bits |= value; }
  void Merge(const BitOr& other) { bits |= other.bits; }
  int64_t Finish() const { return bits; }

  int64_t bits = 0;
};

}  // namespace

KEYSEAT_PLUGIN(plugin, "bit_or", "1.0", "The bits that any value has") {
  keyseat::AddAggregate<BitOr>(plugin);
}
