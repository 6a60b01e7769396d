// Notes which operators PyTorch's dispatcher calls, on any thread and inside other operators too.
// It takes no lock, so a test may fork at any moment. xpu_ci_recorder.py builds and loads it.

#include <ATen/record_function.h>

#include <atomic>
#include <cstdint>
#include <cstring>
#include <string>

namespace {

constexpr size_t kSlots = 1 << 14;
constexpr const char* kProbe = "xpu-ci probe";

struct Slot {
  std::atomic<const char*> name;
  std::atomic<bool> called;
};

Slot slots[kSlots];
std::atomic<bool> overflowed, probed;

void note(const char* name) {
  uint64_t hash = 14695981039346656037ull;  // FNV-1a
  for (const char* c = name; *c; ++c) {
    hash = (hash ^ static_cast<unsigned char>(*c)) * 1099511628211ull;
  }
  for (size_t step = 0; step < 256; ++step) {
    Slot& slot = slots[(hash + step) % kSlots];
    const char* held = slot.name.load();
    if (!held) {
      const char* copy = strdup(name);
      held = slot.name.compare_exchange_strong(held, copy) ? copy : held;
    }
    if (held && !std::strcmp(held, name)) {
      slot.called.store(true, std::memory_order_relaxed);
      return;
    }
  }
  overflowed = true;
}

std::unique_ptr<at::ObserverContext> on_call(const at::RecordFunction& call) {
  if (!std::strcmp(call.name(), kProbe)) {
    probed = true;
  } else {
    note(call.name());
  }
  return nullptr;
}

bool is_listening() {
  probed = false;
  RECORD_FUNCTION(kProbe, std::vector<c10::IValue>());
  return probed;
}

}  // namespace

extern "C" void xpu_ci_listen() {
  static at::CallbackHandle handle = 0;
  if (handle) {
    at::removeCallback(handle);
  }
  handle = at::addGlobalCallback(at::RecordFunctionCallback(on_call).scopes({at::RecordScope::FUNCTION}));
}

// The operators since the last call, one a line; or null if some may have been missed.
extern "C" const char* xpu_ci_take() {
  static std::string names;
  names.clear();
  for (Slot& slot : slots) {
    if (slot.called.load(std::memory_order_relaxed) && slot.called.exchange(false)) {
      names.append(slot.name.load()).push_back('\n');
    }
  }
  const bool overflow = overflowed.exchange(false);
  return is_listening() && !overflow ? names.c_str() : nullptr;
}
