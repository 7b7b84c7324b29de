package shop;

import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.LongUnaryOperator;

/**
 * Java with known stacks. The arguments are a number of CPU seconds, and the parts to run for so
 * long each. No method is called from more than one place, unless its comment says so.
 */
public class Shop {
    static volatile long sink;
    static volatile Object kept;
    static long duration, deadline, cpuDeadline;
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();

    static void open() {
        deadline = System.nanoTime() + duration;
        cpuDeadline = THREADS.getCurrentThreadCpuTime() + duration;
    }

    /* The thread's own clock takes a system call, so it is asked only when the time could be up. */
    static boolean isOpen() {
        if (System.nanoTime() < deadline) return true;
        long left = cpuDeadline - THREADS.getCurrentThreadCpuTime();
        deadline = System.nanoTime() + left;
        return left > 0;
    }

    /* Two chains take turns every few microseconds. The same loop runs three times as long in the
     * first. Its counter is a long, so that all compilers leave a safepoint in it. */
    static long weigh(long x, long rounds) {
        for (long i = 0; i < rounds; i++) x = (x ^ x >>> 7) * 31 + i; // the loop of weigh
        return x;
    }

    static long price(long x, long rounds) {
        for (long i = 0; i < rounds; i++) x = (x ^ x >>> 7) * 31 + i;
        return x;
    }

    static long pack(long x) {
        return weigh(x, 3000) + 1; // the call of weigh
    }

    static long ring(long x) {
        return price(x, 1000) + 1;
    }

    static void chains() {
        while (isOpen()) sink = ring(pack(sink));
    }

    /* Calls so short that most samples are in prologues, stubs and adapters. */
    interface Item {
        int count(int[] shelf);
    }

    static class Apple implements Item {
        public int count(int[] shelf) {
            return peel(shelf) + 1;
        }
    }

    static class Bread implements Item {
        public int count(int[] shelf) {
            return slice(shelf, 1, 2, 3, 4, 5, 6, 7) + 2;
        }
    }

    static class Cheese implements Item {
        public int count(int[] shelf) {
            try {
                return grate(shelf);
            } catch (IllegalStateException e) {
                return 3;
            }
        }
    }

    static final IllegalStateException MOULDY = new IllegalStateException();

    static final String[] LABELS = {"a".repeat(300) + 1, "a".repeat(300) + 2};

    static int peel(int[] shelf) {
        System.arraycopy(shelf, 0, shelf, 1, shelf.length - 1);
        return shelf[1] + LABELS[0].compareTo(LABELS[1]); // an intrinsic that pushes a word
    }

    static int slice(int[] shelf, int a, int b, int c, int d, int e, int f, int g) {
        return (int) Math.sin(shelf[0] + a + b + c + d + e + f + g);
    }

    static int grate(int[] shelf) {
        if (shelf[0]++ % 64 == 0) throw MOULDY;
        return shelf[0];
    }

    static int stock(Item[] items, int[] shelf) {
        int sum = 0;
        for (int i = 0; i < 300; i++) sum += items[i % 3].count(shelf);
        return sum;
    }

    static void calls() {
        Item[] items = {new Apple(), new Bread(), new Cheese()};
        int[] shelf = new int[64];
        while (isOpen()) sink += stock(items, shelf);
    }

    static void jni() {
        byte[] input = new byte[20000];
        new java.util.Random(1).nextBytes(input);
        while (isOpen()) {
            var deflater = new java.util.zip.Deflater();
            deflater.setInput(input);
            deflater.finish();
            sink += deflater.deflate(new byte[input.length * 2]);
            deflater.end();
        }
    }

    /* `serve` is compiled while Till has no subclass, and is on the stack when one is loaded. */
    static class Till {
        long total() {
            return 1;
        }
    }

    static class NewTill extends Till {
        long total() {
            return 2;
        }
    }

    static void refit(boolean isDue) throws Exception {
        if (!isDue) return;
        kept = Class.forName("shop.Shop$NewTill").getDeclaredConstructor().newInstance();
        for (open(); isOpen(); ) sink++;
    }

    static long serve(Till till, boolean isDue) throws Exception {
        refit(isDue); // the call of refit
        return till.total();
    }

    static void deoptimised() throws Exception {
        for (int i = 0; i <= 50000; i++) sink += serve(new Till(), i == 50000);
    }

    /* Two classes of one shape take turns at the same addresses. */
    public static class Early implements LongUnaryOperator {
        public long applyAsLong(long x) {
            for (long i = 0; i < 2000; i++) x = (x ^ x >>> 7) * 31 + i;
            return x;
        }
    }

    static class Loader extends ClassLoader {
        /* For both. */
        LongUnaryOperator load(String name) throws Exception {
            try (InputStream in = Shop.class.getResourceAsStream("Shop$Early.class")) {
                String text = new String(in.readAllBytes(), StandardCharsets.ISO_8859_1);
                byte[] code = text.replace("Early", name).getBytes(StandardCharsets.ISO_8859_1);
                Class<?> loaded = defineClass(null, code, 0, code.length);
                return (LongUnaryOperator) loaded.getDeclaredConstructor().newInstance();
            }
        }
    }

    static void morning(LongUnaryOperator shift) {
        for (long end = System.nanoTime() + 20_000_000; System.nanoTime() < end; )
            sink = shift.applyAsLong(sink);
    }

    static void evening(LongUnaryOperator shift) {
        for (long end = System.nanoTime() + 20_000_000; System.nanoTime() < end; )
            sink = shift.applyAsLong(sink);
    }

    static void unloaded() throws Exception {
        for (int i = 0; i < 8 || isOpen(); i++) {
            if (i % 2 == 0) morning(new Loader().load("Early"));
            else evening(new Loader().load("Later"));
            System.gc();
        }
    }

    /* Most of its time is in other threads, so it goes by a count. */
    static void garbage() {
        Object[] shelves = new Object[200000];
        for (int i = 0; i < 2_000_000; i++) shelves[i % shelves.length] = new int[8];
        kept = shelves;
    }

    /* Threads queue for a monitor and for a lock, whose holders sleep. */
    static final Object LEDGER = new Object();
    static final ReentrantLock SAFE = new ReentrantLock();

    static void updateLedger() throws InterruptedException {
        synchronized (LEDGER) {
            Thread.sleep(5);
        }
    }

    static void openSafe() throws InterruptedException {
        SAFE.lock();
        Thread.sleep(5);
        SAFE.unlock();
    }

    static void locks() throws InterruptedException {
        Thread[] clerks = new Thread[6];
        for (int i = 0; i < clerks.length; i++) {
            boolean keepsBooks = i % 2 == 0;
            clerks[i] = new Thread(() -> {
                try {
                    while (System.nanoTime() < deadline)
                        if (keepsBooks) updateLedger();
                        else openSafe();
                } catch (InterruptedException e) {
                    throw new AssertionError(e);
                }
            }, "clerk");
            clerks[i].start();
        }
        for (Thread clerk : clerks) clerk.join();
    }

    /* The holder of a monitor sets the JVM's own threads to work just before it lets go. */
    static void audit() {
        synchronized (LEDGER) {
            System.gc();
        }
    }

    static void audits() throws InterruptedException {
        Thread[] auditors = new Thread[2];
        for (int i = 0; i < auditors.length; i++) {
            auditors[i] = new Thread(() -> {
                for (int round = 0; round < 10; round++) {
                    audit();
                    java.util.concurrent.locks.LockSupport.parkNanos(1_000_000);
                }
            }, "auditor");
            auditors[i].start();
        }
        for (Thread auditor : auditors) auditor.join();
    }

    public static void main(String[] arguments) throws Exception {
        duration = (long) (Double.parseDouble(arguments[0]) * 1e9);
        System.out.println("open");
        for (int i = 1; i < arguments.length; i++) {
            open();
            switch (arguments[i]) {
                case "chains": chains(); break;
                case "calls": calls(); break;
                case "jni": jni(); break;
                case "deoptimised": deoptimised(); break;
                case "unloaded": unloaded(); break;
                case "garbage": garbage(); break;
                case "locks": locks(); break;
                case "audits": audits(); break;
                default: throw new IllegalArgumentException(arguments[i]);
            }
        }
    }
}
