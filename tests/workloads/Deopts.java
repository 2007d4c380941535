// Makes HotSpot deoptimise. Run with -Xbatch; each line of input names a scenario.
// The tests find lines by the comments that start with @.
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.function.IntUnaryOperator;
import javax.tools.ToolProvider;

public class Deopts {
    static final int HOT = 30_000;
    static int sink;

    static int sign(int n) {
        if (n < 0) // @sign
            return -1;
        return 1;
    }

    static int signed(int n) {
        return sign(n) * 2; // @signed
    }

    static int length(int[] array) {
        return array.length; // @length
    }

    static class Shape {
        int sides() {
            return 0;
        }
    }

    static class Square extends Shape {
        int sides() {
            return 4;
        }
    }

    // Never inlined. Loading Square breaks what the compiled caller assumes of Shape.
    static void load(boolean now) throws Exception {
        Class.forName(now ? "Deopts$Square" : "Deopts$Shape");
    }

    static int waiting(Shape shape, boolean now) throws Exception {
        load(now); // @waiting
        return shape.sides();
    }

    static void known() throws Exception {
        int[] array = new int[1];
        Shape shape = new Shape();
        for (int i = 0; i < HOT; i++)
            sink += signed(i) + length(array) + waiting(shape, false);
        Deopts.class.getDeclaredMethod("surprise").invoke(null); // @known
        try {
            length(null);
        } catch (NullPointerException expected) {
            waiting(shape, true);
        }
    }

    static void surprise() {
        signed(-1); // @surprise
    }

    public static class Plugin implements IntUnaryOperator {
        public int applyAsInt(int n) {
            return n < 0 ? 7 : n; // @plugin
        }
    }

    // Each thread has classes of its own, which are unloaded while the others run.
    static void plugins() {
        URL[] path = {Deopts.class.getProtectionDomain().getCodeSource().getLocation()};
        for (int round = 0; round < 5; round++) {
            try (URLClassLoader loader = new URLClassLoader(path, null)) {
                Object made = loader.loadClass("Deopts$Plugin").getConstructor().newInstance();
                for (int i = HOT; i >= -1; i--)
                    sink += ((IntUnaryOperator) made).applyAsInt(i);
            } catch (Exception problem) {
                throw new IllegalStateException(problem);
            }
            System.gc();
        }
    }

    static void threads() throws Exception {
        Thread other = new Thread(Deopts::plugins);
        other.start();
        plugins();
        other.join();
    }

    static int spin(int count) {
        int hash = 0;
        for (int i = 0; i < count; i++)
            hash = hash * 31 + i;
        return hash;
    }

    static int probe(int n) {
        return n >= 0 ? n : backtrace();
    }

    static int probe(long n, String[] unused) {
        return probe((int) n) + 1;
    }

    static int descend(int depth, int n) {
        return depth == 0 ? probe(n, null) : descend(depth - 1, n) + 1;
    }

    // Prints what the VM itself says of its callers.
    static int backtrace() {
        StackTraceElement[] frames = new Throwable().getStackTrace();
        StringBuilder text = new StringBuilder();
        for (int i = 1; i < frames.length; i++)
            text.append(frames[i].getClassName()).append('.').append(frames[i].getMethodName())
                .append(',').append(frames[i].getFileName())
                .append(',').append(frames[i].getLineNumber()).append(' ');
        System.out.println(text);
        return 0;
    }

    static void dive(int n) {
        IntUnaryOperator down = depth -> descend(depth, n);
        for (int i = n < 0 ? 1 : HOT; i > 0; i--)
            sink += down.applyAsInt(n < 0 ? 300 : i % 3);
    }

    static void run(String scenario) throws Exception {
        if (scenario.equals("known")) {
            known();
        } else if (scenario.equals("threads")) {
            threads();
        } else if (scenario.equals("warm")) {
            dive(1);
        } else if (scenario.equals("deep")) {
            Deopts.class.getDeclaredMethod("dive", int.class).invoke(null, -1);
        } else if (scenario.equals("steady")) {
            for (int i = 0; i < 200_000; i++)
                sink += spin(1000);
        } else {
            ToolProvider.getSystemJavaCompiler().run(null, null, null, "-d", ".", scenario);
        }
    }

    public static void main(String[] arguments) throws Exception {
        for (String scenario : arguments)
            run(scenario);
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("ready");
        for (String scenario; (scenario = input.readLine()) != null;) {
            run(scenario);
            System.out.println("done");
        }
    }
}
