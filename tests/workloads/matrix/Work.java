/** Calls, and a branch that is first taken after it was compiled away. Its argument is the rounds. */
public class Work {
    static int work(int i, int rounds) {
        return i == rounds - 1 ? String.valueOf(i).length() : i % 7;
    }

    public static void main(String[] arguments) {
        int rounds = Integer.parseInt(arguments[0]), sum = 0;
        for (int i = 0; i < rounds; i++)
            sum += work(i, rounds);
        System.out.println(sum);
    }
}
