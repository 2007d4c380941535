import java.nio.file.Path;
import java.time.Duration;
import javax.tools.ToolProvider;
import jdk.jfr.Recording;

/** javac on the files that it is given, under Flight Recorder, which writes flight.jfr. */
public class Compile {
    static void job(String[] arguments, long seconds) {
        for (long end = System.nanoTime() + seconds * 1000000000; System.nanoTime() < end;)
            ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments);
    }

    public static void main(String[] arguments) throws Exception {
        Recording recording = new Recording();
        recording.enable("jdk.ExecutionSample").withPeriod(Duration.ofMillis(1));
        job(arguments, 1);
        recording.start();
        System.out.println("ready");
        System.in.read(new byte[100]);
        job(arguments, 4);
        System.out.println("done");
        System.in.read(new byte[100]);
        recording.stop();
        recording.dump(Path.of("flight.jfr"));
    }
}
