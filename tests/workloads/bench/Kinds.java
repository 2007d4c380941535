import java.util.Scanner;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Answers "KIND TIMES" by running that kind of work so many times, about a millisecond each. */
public class Kinds {
    static int fib(int n) {
        return n < 2 ? n : fib(n - 1) + fib(n - 2);
    }

    static int library() {
        return IntStream.range(0, 3000).mapToObj(i -> String.format("%d:%s", i, i % 7))
            .collect(Collectors.groupingBy(String::length)).size();
    }

    public static void main(String[] arguments) {
        Scanner input = new Scanner(System.in);
        for (int i = 0; i < 500; i++) library();
        System.out.println("ready");
        while (input.hasNext()) {
            boolean calls = input.next().equals("calls");
            int sum = 0;
            for (int i = input.nextInt(); i > 0; i--) sum += calls ? fib(27) : library();
            System.out.println(sum);
        }
    }
}
