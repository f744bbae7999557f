// A numbered list of zeroed memory blocks. Kernels take the list, and not thousands of arrays.
#pragma once

#include <memory>

#include "binding.h"

namespace recloom {

class Pages : public Napi::ObjectWrap<Pages> {
 public:
  static Napi::Function define(Napi::Env env);
  static Pages& from(const Args& args);
  explicit Pages(const Napi::CallbackInfo& info);

  // A page that does not exist is empty.
  Span<int32_t> page(size_t number) const {
    return number < starts_.size() ? Span<int32_t>{starts_[number], words_[number]} : Span<int32_t>{};
  }
  int32_t* const* starts() const { return starts_.data(); }

 private:
  struct Mapping;
  Napi::Value allocate(const Napi::CallbackInfo& info);
  void allocateWithoutView(const Napi::CallbackInfo& info);
  void move(const Napi::CallbackInfo& info);
  void release(const Napi::CallbackInfo& info);
  size_t reserve(Napi::Value number);
  void clear(size_t number);

  bool hugePages_;
  std::vector<int32_t*> starts_;
  std::vector<size_t> words_;
  std::vector<std::shared_ptr<Mapping>> mappings_;
  std::vector<Napi::Reference<Napi::ArrayBuffer>> buffers_;
};

}  // namespace recloom
