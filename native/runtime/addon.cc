// The module's exports, which src/native/addon.ts describes.
#include <unistd.h>
#if defined(__x86_64__)
#include <cpuid.h>
#endif
#if defined(__GLIBC__)
#include <malloc.h>
#endif

#include <algorithm>

#include "crc32c.h"
#include "files.h"
#include "pages.h"

namespace recloom {

extern const std::vector<Kernel> pieceKernels, diskTierKernels, deviceKernels;

#if defined(_SC_LEVEL1_DCACHE_SIZE)
const int firstCacheBytes = std::clamp<long>(sysconf(_SC_LEVEL1_DCACHE_SIZE), 32 << 10, 128 << 10);
#else
const int firstCacheBytes = 32 << 10;
#endif

Napi::Value createZstdDecoder(const Napi::CallbackInfo& info);

namespace {

constexpr int kMaxThreads = 1024;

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
  // CPUID's leaf 7, sub-leaf 1 reports AVX512-BF16 in EAX. Older compilers' __builtin_cpu_supports does not know it.
  constexpr unsigned kAvx512Bf16 = 1 << 5;
  unsigned eax, unused;
  return simd == &avx512 && __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) && (eax & kAvx512Bf16);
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
      backend = std::make_shared<Backend>(*simd, multipliesBf16(simd), args.integer("threads", 1, kMaxThreads));
  }
  require(backend != nullptr, "name");
  auto kernels = Napi::Object::New(info.Env());
  for (const auto* list :
       {&denseKernels, &softmaxKernels, &bagKernels, &indexKernels, &pieceKernels, &embeddingKernels, &scanKernels,
        &fillKernels, &preparingKernels, &fileKernels, &historyKernels, &blockKernels, &searchKernels, &profileKernels,
        &dedupeKernels, &growthKernels, &evictionKernels, &diskTierKernels, &deviceKernels}) {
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

Napi::Value crc32c(const Napi::CallbackInfo& info) {
  const Args args(info[0]);
  const auto bytes = args.array<uint8_t>("bytes");
  const uint32_t previous = args.get("previous").As<Napi::Number>().Uint32Value();
  return Napi::Number::New(info.Env(), crc32cOf(bytes.data, bytes.size, previous));
}

// See src/native/allocator.ts.
void mapLargeBlocks(const Napi::CallbackInfo&) {
#if defined(__GLIBC__)
  constexpr int kLargeBlockBytes = 256 << 10;
  mallopt(M_MMAP_THRESHOLD, kLargeBlockBytes);
#endif
}

}  // namespace
}  // namespace recloom

static Napi::Object init(Napi::Env env, Napi::Object exports) {
  auto names = Napi::Array::New(env);
  for (const auto& set : recloom::supported()) names[names.Length()] = set.first;
  exports["instructionSets"] = names;
  exports["createKernels"] = Napi::Function::New(env, recloom::createKernels);
  exports["Pages"] = recloom::Pages::define(env);
  exports["crc32c"] = Napi::Function::New(env, recloom::crc32c);
  exports["crc32cLater"] = Napi::Function::New(env, recloom::crc32cLater);
  exports["writeUncached"] = Napi::Function::New(env, recloom::writeUncached);
  exports["mapLargeBlocks"] = Napi::Function::New(env, recloom::mapLargeBlocks);
  exports["createZstdDecoder"] = Napi::Function::New(env, recloom::createZstdDecoder);
  return exports;
}

NODE_API_MODULE(recloom, init)
