public class Cart {
    static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

    void total(int n) { throw new IllegalStateException(); }

    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        System.in.read(new byte[99]);
        for (int i = 0; i < 50; i++) {
            try { new Cart().total(i); } catch (IllegalStateException e) {}
        }
        System.out.println(fib(10));
        System.in.read(new byte[99]);
    }
}
