import java.io.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.List;
import org.apache.kafka.tools.DumpLogSegments;

/**
 * Runs Kafka's dump tool many times in one JVM. Each line of DIR/cases holds one run's arguments, between tabs.
 * Run N, from 0, leaves its stdout in DIR/N.out, and DIR/N.threw if it threw.
 * Usage: kafka run DumpMany.java DIR
 */
public class DumpMany {
    public static void main(String[] args) throws IOException {
        Path dir = Path.of(args[0]);
        List<String> cases = Files.readAllLines(dir.resolve("cases"));
        System.setErr(new PrintStream(OutputStream.nullOutputStream()));
        for (int n = 0; n < cases.size(); n++) {
            OutputStream file = new BufferedOutputStream(Files.newOutputStream(dir.resolve(n + ".out")));
            try (PrintStream out = new PrintStream(file, false, StandardCharsets.UTF_8)) {
                System.setOut(out);
                DumpLogSegments.main(cases.get(n).split("\t"));
            } catch (Throwable thrown) {
                Files.writeString(dir.resolve(n + ".threw"), thrown.toString());
            }
        }
    }
}
