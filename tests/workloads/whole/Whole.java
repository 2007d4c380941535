import java.lang.management.ManagementFactory;
import java.util.Scanner;

/** Scenes for whole stacks. Each line of input names one, and the answer is a share of its time. */
public class Whole {
    static long measured, sink;
    static Object[] kept = new Object[300000];

    static native void relay();

    static native void burn();

    static void spin() {
        for (int i = 0; i < 100000; i++) sink = (sink + i) % 1009;
    }

    static void callback() {
        spin();
        long start = System.nanoTime();
        burn();
        measured += System.nanoTime() - start;
    }

    static void outer() {
        relay();
    }

    static void builtin() {
        callback();
    }

    static long collecting() {
        long sum = 0;
        for (var each : ManagementFactory.getGarbageCollectorMXBeans())
            sum += each.getCollectionTime() * 1000000;
        return sum;
    }

    static void garbage() {
        long before = collecting();
        for (int i = 0; i < 3000000; i++) kept[i % kept.length] = new int[4];
        measured += collecting() - before;
    }

    static void cold() {
        for (int i = 0; i < 20000; i++) sink = (sink + i) % 1009;
    }

    static void tiers() {
        spin();
        long start = System.nanoTime();
        cold();
        measured += System.nanoTime() - start;
    }

    /** After a yield, the outer frames stay in the heap until they are returned to. */
    static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
            return;
        }
        Thread.yield();
        for (int i = 0; i < 20; i++) spin();
    }

    static void virtual() throws Exception {
        Runnable task = () -> descend(100);
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task))
            .join();
    }

    public static void main(String[] arguments) throws Exception {
        Scanner input = new Scanner(System.in);
        System.load(arguments[0]);
        for (int i = 0; i < 200; i++) spin();
        System.out.println("ready");
        while (input.hasNextLine()) {
            var scene = Whole.class.getDeclaredMethod(input.nextLine());
            long began = System.nanoTime();
            measured = 0;
            while (System.nanoTime() < began + 600000000) scene.invoke(null);
            System.out.println((double) measured / (System.nanoTime() - began));
        }
    }
}
