// A request for a kernel, checked and owned.
#ifndef KEYSEAT_LIB_REGISTRY_REQUEST_H_
#define KEYSEAT_LIB_REGISTRY_REQUEST_H_

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "keyseat/abi/type.h"
#include "lib/runtime/errors.h"
#include "lib/types/type.h"

namespace keyseat::lib {

// A kst_choice, checked and owned.
struct Choice {
  static Choice From(const kst_choice* choice);

  // The choice for a secondary step of an operation, such as a join's gather: no options, and the
  // pin holds only if that plugin has the step's operation.
  Choice ForHelper() const { return {plugin, true, {}}; }
  // The same for a step that compares keys, as the operation does.
  Choice ForKeys() const {
    const auto extensions = Find("extensions");
    return extensions ? ForHelper().With("extensions", std::string(*extensions)) : ForHelper();
  }

  std::optional<std::string_view> Find(std::string_view key) const {
    for (const auto& [given, value] : options) {
      if (given == key) return value;
    }
    return std::nullopt;
  }

  // The same choice with one more option, which replaces any of that key.
  Choice With(std::string key, std::string value) const;
  // The same for a flag for each column. `flags` may be null. If none is set the option is left
  // out, so that a kernel need not know it to serve the default.
  Choice WithFlags(const char* key, const uint8_t* flags, size_t n) const;

  std::string plugin;
  bool pin_only_if_offered = false;
  std::vector<std::pair<std::string, std::string>> options;
};

struct Request {
  std::string operation;
  kst_device device = KST_DEVICE_CPU;
  std::vector<TypePtr> signatures;
  Choice choice;
};

Request ReadRequest(const kst_request* given);

// The type with each extension type that `drops` accepts replaced by its storage, at any depth.
// It is the same object if there is none.
TypePtr WithoutExtensions(const TypePtr& type, const std::function<bool(const TypePtr&)>& drops);

// For a request with the option `extensions=storage`: the same without it, and with every extension
// type replaced by its storage. Nothing for any other request.
std::optional<Request> WithStorageKeys(const Request& request);

}  // namespace keyseat::lib

#endif  // KEYSEAT_LIB_REGISTRY_REQUEST_H_
