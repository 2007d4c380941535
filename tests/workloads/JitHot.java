import java.lang.management.ManagementFactory;

/** Spends its CPU time in hot(), which outer() calls. */
public class JitHot {
    static int sum;

    static int hot(int n) {
        int x = 1;
        for (int i = 0; i < n; i++) // @loop
            x = (x * 1103515245 + i) ^ (x >>> 7);
        return x;
    }

    static void outer(double seconds, int n) {
        var threads = ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + (long) (seconds * 1e9);
        while (threads.getCurrentThreadCpuTime() < end)
            sum += hot(n); // @outer
    }

    public static void main(String[] args) throws Exception {
        outer(0.3, 10000);
        System.out.println("ready");
        for (int c; (c = System.in.read()) >= 0;)
            if (c == '\n') {
                outer(0.6, 1000000); // @main
                System.out.println("done");
            }
    }
}
