#include "analysis/waits/purposes.h"

#include "symbols/names/bare_name.h"

#include <fnmatch.h>

static const struct purpose_rule rules[] = {
    /* libc */
    {"*lll_*lock_wait*", PURPOSE_LOCK},
    {"*pthread_mutex_*lock*", PURPOSE_LOCK},
    {"*pthread_rwlock_*", PURPOSE_LOCK},
    {"*mtx_*lock", PURPOSE_LOCK},
    {"*pthread_barrier_*", PURPOSE_BARRIER},
    {"*pthread_*join*", PURPOSE_JOIN},
    {"*thrd_join", PURPOSE_JOIN},
    {"*pthread_cond_*", PURPOSE_CONDITION, .is_tentative = true},
    {"*cnd_*wait", PURPOSE_CONDITION, .is_tentative = true},
    {"*sem_*wait*", PURPOSE_SEMAPHORE, .is_tentative = true},
    {"*pause", PURPOSE_WORK},

    /* C++ */
    {"std::*barrier*::*wait", PURPOSE_BARRIER},
    {"std::*latch::*wait", PURPOSE_BARRIER},
    {"std::*thread::join", PURPOSE_JOIN},
    {"std::*atomic_futex_unsigned*", PURPOSE_JOIN}, /* a future */
    {"std::*condition_variable*", PURPOSE_CONDITION, .is_tentative = true},
    {"std::*semaphore*", PURPOSE_SEMAPHORE, .is_tentative = true},
    {"std::*atomic_wait*", PURPOSE_CONDITION, .is_tentative = true},
    {"std::*mutex::*lock*", PURPOSE_LOCK},

    /* Rust */
    {"*Mutex*::lock*", PURPOSE_LOCK},
    {"*RwLock*::*_contended", PURPOSE_LOCK},
    {"*Barrier*::wait", PURPOSE_BARRIER},
    {"*Condvar*::wait*", PURPOSE_CONDITION, .is_tentative = true},
    {"*std::*::join", PURPOSE_JOIN},
    {"*std::*::park*", PURPOSE_WORK, .is_tentative = true},
    {"*parking_lot::raw_*::lock_*slow", PURPOSE_LOCK, "*", .lock = "parking_lot lock"},
    {"*parking_lot::condvar::*", PURPOSE_CONDITION, "*", .is_tentative = true},
    {"*rayon_core::sleep::*", PURPOSE_WORK, "*"},
    {"*tokio::runtime::*park*", PURPOSE_WORK, "*"},

    /* OpenMP and TBB. Distributions strip them, and their entry points end in jumps. */
    {"GOMP_critical*", PURPOSE_LOCK},
    {"GOMP_atomic*", PURPOSE_LOCK},
    {"*omp_set_*lock*", PURPOSE_LOCK},
    {"__kmpc_critical*", PURPOSE_LOCK},
    {"__kmp*_lock*", PURPOSE_LOCK},
    {"*", PURPOSE_BARRIER, "libgomp*", .is_tentative = true, .is_innermost = true,
     .locked_value = UINT32_MAX},
    {"gomp_*", PURPOSE_BARRIER, .is_tentative = true, .is_innermost = true,
     .locked_value = UINT32_MAX},
    {"*", PURPOSE_BARRIER, "libomp[.5-]*", .is_tentative = true, .is_innermost = true,
     .covers_mutexes = true},
    {"*", PURPOSE_BARRIER, "libiomp5*", .is_tentative = true, .is_innermost = true,
     .covers_mutexes = true},
    {"*", PURPOSE_BARRIER, "libnvomp.*", .is_tentative = true, .is_innermost = true},
    {"*::wait_on_address*", PURPOSE_LOCK, "libtbb*", .lock = "TBB mutex"},
    {"*", PURPOSE_WORK, "libtbb*", .is_tentative = true, .is_innermost = true},

    /* Go parks a goroutine without a system call. What blocks in its runtime is a spare thread. */
    {"runtime.futex*", PURPOSE_WORK},
    {"runtime.usleep*", PURPOSE_WORK},
    {"runtime.osyield*", PURPOSE_WORK},

    /* PostgreSQL waits on a semaphore or a latch that belongs to the waiting process. */
    {"LWLock*", PURPOSE_LOCK, "post*", .lock = "LWLock"},
    {"PGSemaphoreLock", PURPOSE_LOCK, "post*", .lock = "LWLock"},
    {"ProcSleep", PURPOSE_LOCK, "post*", .lock = "heavyweight lock"},
    {"WaitOnLock", PURPOSE_LOCK, "post*", .lock = "heavyweight lock"},
    {"LockAcquire*", PURPOSE_LOCK, "post*", .lock = "heavyweight lock"},
    {"perform_spin_delay", PURPOSE_LOCK, "post*", .lock = "spinlock"},

    /* HotSpot parks each thread on a condition variable of its own, whatever it waits for. */
    {"?entering a monitor?", PURPOSE_LOCK, "?java?", .lock = "Java monitor"},
    {"?stopped by the JVM?", PURPOSE_NONE, "?java?"},
    {"?taking a lock of the JVM?", PURPOSE_NONE, "?java?"},
    {"java.util.concurrent.locks.*Lock*.*[lL]ock*", PURPOSE_LOCK, "?java?", .lock = "Java lock"},
    {"java.util.concurrent.Semaphore.*", PURPOSE_LOCK, "?java?", .lock = "Java semaphore"},
    {"java.lang.Thread.sleep*", PURPOSE_SLEEP, "?java?"},
    {"java.lang.Thread.join", PURPOSE_JOIN, "?java?"},
    {"java.util.concurrent.CountDownLatch.await", PURPOSE_JOIN, "?java?"},
    {"java.util.concurrent.*Future*.get", PURPOSE_JOIN, "?java?"},
    {"java.util.concurrent.*.join", PURPOSE_JOIN, "?java?"},
    {"java.util.concurrent.CyclicBarrier.*", PURPOSE_BARRIER, "?java?"},
    {"java.util.concurrent.Phaser.*", PURPOSE_BARRIER, "?java?"},
    {"java.util.concurrent.ThreadPoolExecutor.getTask", PURPOSE_WORK, "?java?"},
    {"java.util.concurrent.ForkJoinPool.awaitWork", PURPOSE_WORK, "?java?"},
    {"java.lang.ref.Reference*", PURPOSE_WORK, "?java?"},
    {"?garbage collection?", PURPOSE_WORK, "?java?"},
    {"?compiling?", PURPOSE_WORK, "?java?"},
    {"*", PURPOSE_WORK, "libjvm.so", .is_tentative = true, .is_innermost = true},

    /* Node. Its inspector has a thread that waits for a signal. */
    {"Atomics.wait", PURPOSE_CONDITION, "?javascript?"},
    {"node::inspector::*StartIoThreadMain", PURPOSE_WORK, "*"},
    {"node::*PlatformWorkerThread", PURPOSE_WORK, "*"},

    /* CPython */
    {"take_gil", PURPOSE_LOCK, "*python*", .lock = "GIL"},
    {"Condition.wait*", PURPOSE_CONDITION, .is_tentative = true},
    {"Semaphore.acquire", PURPOSE_SEMAPHORE, .is_tentative = true},
    {"Barrier.wait", PURPOSE_BARRIER},
    {"Thread.join", PURPOSE_JOIN},
    {"Queue.join", PURPOSE_JOIN},
    {"Future.result", PURPOSE_JOIN},
    {"as_completed", PURPOSE_JOIN},
    {"ApplyResult.wait", PURPOSE_JOIN},
    {"_shutdown", PURPOSE_JOIN, .is_innermost = true},
    {"*Queue.get", PURPOSE_WORK, .covers_io = true},
    {"Pool._handle_results", PURPOSE_WORK, .covers_io = true},
    {"_worker", PURPOSE_WORK, .is_innermost = true}, /* of concurrent.futures */
    {"*", PURPOSE_WORK, "_queue.cpython-*", .is_innermost = true},
};

const struct purpose_rule *purpose_rule_of(const struct profile *profile,
                                           const struct profile_function *function,
                                           bool is_of_runtime) {
    const char *module = profile_string(profile, function->module_name);
    AUTO_FREE char *name = bare_name(profile_string(profile, function->plain_name));
    for (const struct purpose_rule *rule = rules; rule < rules + ARRAY_LEN(rules); rule++)
        if ((rule->module ? fnmatch(rule->module, module, 0) == 0 : is_of_runtime) &&
            fnmatch(rule->function, name, 0) == 0)
            return rule;
    return NULL;
}
