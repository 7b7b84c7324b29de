import java.lang.management.ManagementFactory;

/** Hot Java that also calls into native code. */
public class Hashing {
    static int mix(int n) {
        int hash = 0;
        for (int i = 0; i < n; i++)
            hash = hash * 31 + (hash >> 7) + i;
        return hash;
    }

    static long deflate(byte[] input) {
        var deflater = new java.util.zip.Deflater();
        deflater.setInput(input);
        deflater.finish();
        long size = deflater.deflate(new byte[input.length * 2]);
        deflater.end();
        return size;
    }

    public static void main(String[] arguments) {
        var threads = ManagementFactory.getThreadMXBean();
        byte[] input = new byte[20000];
        new java.util.Random(1).nextBytes(input);
        long total = 0;
        while (threads.getCurrentThreadCpuTime() < 1_000_000_000L)
            total += mix(500_000) + deflate(input);
        System.out.println(ProcessHandle.current().pid() + " " + (total != 1));
    }
}
