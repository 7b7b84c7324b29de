// Waits through the standard library, for 0.3 s each.
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

std::mutex account, queue;
std::condition_variable work;
bool is_over;

__attribute__((noinline)) void deposit() {
    std::lock_guard<std::mutex> guard(account);
}

__attribute__((noinline)) void await_work() {
    std::unique_lock<std::mutex> guard(queue);
    work.wait(guard, [] { return is_over; });
}

__attribute__((noinline)) void nap() {
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
}

int main() {
    account.lock();
    std::thread customer(deposit), worker(await_work);
    nap();
    account.unlock();
    queue.lock();
    is_over = true;
    queue.unlock();
    work.notify_all();
    customer.join();
    worker.join();
}
