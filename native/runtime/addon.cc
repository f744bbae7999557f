// The module: picks an instruction set and hands out its kernels.
#include <unistd.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>

#include "pages.h"

namespace recloom {

#if defined(_SC_LEVEL1_DCACHE_SIZE)
const int firstCacheBytes = std::clamp<long>(sysconf(_SC_LEVEL1_DCACHE_SIZE), 32 << 10, 128 << 10);
#else
const int firstCacheBytes = 32 << 10;
#endif

namespace {

// Those that this CPU runs, fastest first.
std::vector<std::pair<std::string, const Simd*>> supported() {
  std::vector<std::pair<std::string, const Simd*>> sets;
#if defined(__x86_64__)
  const bool hasAvx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi");
#if defined(EMULATE_AVX512)
  const bool hasAvx512 = hasAvx2;
#else
  const bool hasAvx512 = hasAvx2 && __builtin_cpu_supports("avx512f");
#endif
  if (hasAvx512) sets.emplace_back("avx512", &avx512);
  if (hasAvx2) sets.emplace_back("avx2", &avx2);
#endif
  sets.emplace_back("baseline", &baseline);
  return sets;
}

bool multipliesBf16([[maybe_unused]] const Simd* simd) {
#if defined(__x86_64__) && !defined(EMULATE_AVX512)
  unsigned features, unused;
  return simd == &avx512 && __get_cpuid_count(7, 1, &features, &unused, &unused, &unused) &&
         (features >> 5 & 1);  // AVX512-BF16
#else
  return false;
#endif
}

Napi::Value createKernels(const Napi::CallbackInfo& info) {
  const Args args(info[0]);
  const std::string name = args.get("name").As<Napi::String>();
  std::shared_ptr<Backend> backend;
  for (const auto& [candidate, simd] : supported()) {
    if (candidate == name)
      backend = std::make_shared<Backend>(*simd, multipliesBf16(simd), args.integer("threads", 1, 1024));
  }
  require(backend != nullptr, "name");
  auto kernels = Napi::Object::New(info.Env());
  for (const auto* list : {&denseKernels, &bagKernels, &indexKernels, &rowKernels, &textKernels, &numberKernels,
                           &exampleKernels, &preparingKernels, &fileKernels}) {
    for (const Kernel& kernel : *list) {
      const auto call = [backend, run = kernel.run](const Napi::CallbackInfo& call) {
        return Napi::Number::New(call.Env(), run(*backend, Args(call[0])));
      };
      kernels[kernel.name] = Napi::Function::New(info.Env(), call, kernel.name);
    }
  }
  kernels["multipliesBf16"] = backend->multipliesBf16;
  kernels["readScatteredLater"] = Napi::Function::New(info.Env(), readScatteredLater);
  return kernels;
}

}  // namespace
}  // namespace recloom

static Napi::Object init(Napi::Env env, Napi::Object exports) {
  auto names = Napi::Array::New(env);
  for (const auto& set : recloom::supported()) names[names.Length()] = set.first;
  exports["instructionSets"] = names;
  exports["createKernels"] = Napi::Function::New(env, recloom::createKernels);
  exports["Pages"] = recloom::Pages::define(env);
  return exports;
}

NODE_API_MODULE(recloom, init)
