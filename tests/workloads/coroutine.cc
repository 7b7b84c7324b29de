// A coroutine, which compilers split into several functions.
#include <coroutine>

volatile long sink;

struct Task {
    struct promise_type {
        Task get_return_object() {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    std::coroutine_handle<promise_type> handle;
};

namespace shop {
__attribute__((noinline)) Task restock(int rounds) {
    for (int round = 0; round < rounds; round++) {
        sink = sink + round;
        co_await std::suspend_always{};
    }
}
} // namespace shop

int main(int count, char **) {
    shop::restock(count).handle.resume();
}
