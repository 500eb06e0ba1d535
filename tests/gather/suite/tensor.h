// Host tensors placed so that a stray access faults, or is seen by AddressSanitizer.
#pragma once

#include <absl/types/span.h>
#include <dlpack/dlpack.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xjit/core/detail/host_device.h>
#include <xjit/core/float16.h>
#include <xjit/core/shape.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <random>
#include <vector>

namespace xjit::testing {

inline constexpr DLDataType kInt8{kDLInt, 8, 1}, kInt16{kDLInt, 16, 1}, kInt32{kDLInt, 32, 1}, kInt64{kDLInt, 64, 1};
inline constexpr DLDataType kUint8{kDLUInt, 8, 1}, kUint16{kDLUInt, 16, 1}, kUint32{kDLUInt, 32, 1};
inline constexpr DLDataType kUint64{kDLUInt, 64, 1};
inline constexpr DLDataType kFloat16{kDLFloat, 16, 1}, kBFloat16{kDLBfloat, 16, 1};
inline constexpr DLDataType kFloat32{kDLFloat, 32, 1}, kFloat64{kDLFloat, 64, 1};
inline constexpr DLDataType kIndexTypes[] = {kInt8, kInt16, kInt32, kInt64, kUint8, kUint16, kUint32, kUint64};

constexpr DLDataType BytesOf(std::int64_t size) { return {kDLUInt, 8, static_cast<std::uint16_t>(size)}; }

/// A placement is one of these, or how many bytes past a 64-byte boundary on the heap the tensor starts.
inline constexpr int kBeforeGuardPage = -1;
inline constexpr int kAfterGuardPage = -2;

class Tensor {
 public:
  /// Beside a guard page it starts as zeros, which take no memory until they are written. An empty tensor is null.
  Tensor(DLDataType type, Shape shape, int placement = kBeforeGuardPage)
      : type_(type),
        shape_(std::move(shape)),
        width_(type.bits * type.lanes / 8),
        size_(*detail::ElementCount(shape_)) {
    const std::size_t bytes = size_ * width_;
    if (bytes == 0) return;
    if (placement >= 0) {
      constexpr std::align_val_t kLine{64};
      memory_.reset(::operator new(placement + bytes, kLine), [](void* heap) { ::operator delete(heap, kLine); });
      data_ = static_cast<std::byte*>(memory_.get()) + placement;
      return;
    }
    const std::size_t page = sysconf(_SC_PAGESIZE);
    const std::size_t usable = page * detail::CeilDiv(bytes, page);
    void* const mapping =
        mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    std::byte* const first = static_cast<std::byte*>(mapping) + page;
    if (mapping == MAP_FAILED || mprotect(first, usable, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
    memory_.reset(mapping, [=](void* pages) { munmap(pages, usable + 2 * page); });
    data_ = placement == kAfterGuardPage ? first : first + usable - bytes;
  }

  operator DLTensor() const {
    return {
        data_, {kDLCPU, 0}, static_cast<int>(shape_.size()), type_, const_cast<std::int64_t*>(shape_.data()), nullptr,
        0};
  }

  const Shape& shape() const { return shape_; }
  std::int64_t size() const { return size_; }
  absl::Span<std::byte> bytes() const { return {data_, size_ * width_}; }

  bool SameBytes(const Tensor& other) const {
    return bytes().size() == other.bytes().size() &&
           (size_ == 0 || std::memcmp(data_, other.data_, bytes().size()) == 0);
  }

  void Randomize(std::mt19937_64& random) const {
    for (std::size_t at = 0; at < bytes().size(); at += 8) {
      const std::uint64_t word = random();
      std::memcpy(data_ + at, &word, std::min<std::size_t>(8, bytes().size() - at));
    }
  }

  /// Dirties an output, to show that all of it is then written.
  const Tensor& Soiled() const {
    if (size_ != 0) std::memset(data_, 0xAB, bytes().size());
    return *this;
  }

  /// Integer types take the low bytes of `value`.
  template <class Number>
  void Set(std::int64_t i, Number value) const {
    if (type_.code == kDLBfloat) return Put(i, BFloat16(value));
    if (type_.code != kDLFloat) return Put(i, static_cast<std::int64_t>(value));
    if (type_.bits == 16) return Put(i, Float16(value));
    return type_.bits == 32 ? Put(i, static_cast<float>(value)) : Put(i, static_cast<double>(value));
  }

  template <class Number = std::int64_t>
  const Tensor& Holding(const std::vector<Number>& values) const {
    for (std::int64_t i = 0; i < size_; ++i) Set(i, values.at(i));
    return *this;
  }

  const Tensor& Counting() const {
    for (std::int64_t i = 0; i < size_; ++i) Set(i, i);
    return *this;
  }

  template <class T>
  std::vector<T> As() const {
    std::vector<T> values(bytes().size() / sizeof(T));
    if (size_ != 0) std::memcpy(values.data(), data_, bytes().size());
    return values;
  }

 private:
  template <class T>
  void Put(std::int64_t i, T value) const {
    std::memcpy(data_ + i * width_, &value, std::min(width_, sizeof value));
  }

  DLDataType type_;
  Shape shape_;
  std::size_t width_;
  std::int64_t size_;
  std::shared_ptr<void> memory_;  ///< Copies share it.
  std::byte* data_ = nullptr;
};

}  // namespace xjit::testing
