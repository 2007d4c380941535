/** Run with -Xbatch. Says "ready" some frames down; a byte of input then makes it deoptimise. */
public class Surprised {
    static int sign(int n) {
        return n < 0 ? -1 : 1;
    }

    static int down(int depth) throws Exception {
        if (depth > 0)
            return down(depth - 1);
        System.out.println("ready");
        return sign(-System.in.read());
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 30_000; i++)
            sign(i);
        down(9);
    }
}
