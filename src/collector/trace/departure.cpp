#include "collector/trace/departure.h"

#include <algorithm>

namespace gpuwhy::collector {
namespace {

// A job whose other streams are never idle loses a thousandth to the tries.
constexpr Nanos kPatienceNs = 5 * kMillisecond, kRestNs = 5 * kSecond;

bool is_wait(std::string_view call) {
  return call == "cuCtxSynchronize" || call == "cuStreamSynchronize" ||
         call == "cuEventSynchronize" || call == "cuMemcpyDtoH";
}

}  // namespace

Departure::Departure(Subscription& subscription, Contexts& contexts, std::function<void()> set_up)
    : subscription_(subscription),
      contexts_(contexts),
      set_up_(std::move(set_up)),
      waits_(subscription.on_calls_even_in_pauses(
          is_wait, [this](auto, const auto& call) { on_wait(call); })) {
  subscription
      .on_calls_even_in_pauses(StreamCaptures::is_edge,
                               [this](auto, const auto& call) { captures_.see(call); })
      .enable(true);
}

void Departure::await_chance() {
  const std::lock_guard lock(mutex_);
  next_try_ns_ = 0;
  waits_.enable(!stays_ && !gone_ && cupti.version >= kCuptiThatComesBack);
}

void Departure::on_wait(const CUpti_CallbackData& call) {
  if (!has_succeeded(call) || call.context == nullptr || captures_.any()) return;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || !waits_.enabled() || monotonic_ns() < next_try_ns_) return;
  next_try_ns_ = monotonic_ns() + kRestNs;
  contexts_.add(call.context);
  const std::vector<CUcontext> contexts = contexts_.alive();
  const auto is_idle = [&](CUcontext context) { return waiter_.wait(context, kPatienceNs); };
  if (!std::ranges::all_of(contexts, is_idle) || captures_.any()) return;
  gone_ = true;
  subscription_.shut_down();
  waits_.enable(false);
  for (const CUcontext context : contexts) contexts_.remove(context);  // Their end goes unseen.
}

void Departure::come_back() {
  const std::lock_guard lock(mutex_);
  waits_.enable(false);
  if (!gone_) return;
  captures_.forget();
  subscription_.subscribe();
  set_up_();
  gone_ = false;
}

void Departure::come_back_to_stay() {
  stays_ = true;
  come_back();
}

}  // namespace gpuwhy::collector
