// Some of the steps of staged.c, on a JVM.
import java.io.IOException;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;

public class Staged implements Runnable {
    static final List<byte[]> kept = new ArrayList<>();

    public void run() {
        try (ServerSocket server = new ServerSocket(8080)) {
            while (true)
                try (Socket client = server.accept()) {
                    client.getInputStream().read(new byte[1024]);
                    client.getOutputStream().write("HTTP/1.0 200 OK\r\n\r\n".getBytes());
                }
        } catch (IOException error) {
            System.exit(2);
        }
    }

    static void grow(double seconds, double perSecond) throws InterruptedException {
        long start = System.nanoTime(), before = kept.size();
        for (double now = 0; now < seconds; now = (System.nanoTime() - start) / 1e9) {
            while (kept.size() - before < now * perSecond)
                kept.add(new byte[1004]);
            Thread.sleep(250);
        }
    }

    static void startThreads() {
        try {
            while (true)
                new Thread(() -> java.util.concurrent.locks.LockSupport.parkNanos(Long.MAX_VALUE)).start();
        } catch (OutOfMemoryError error) {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }

    public static void main(String[] steps) throws InterruptedException {
        for (String step : steps) {
            String[] words = step.split(":");
            switch (words[0]) {
                case "serve" -> new Thread(new Staged()).start();
                case "grow" -> grow(Double.parseDouble(words[1]), Double.parseDouble(words[2]));
                case "threads" -> startThreads();
                default -> throw new IllegalArgumentException(step);
            }
        }
        Thread.sleep(Long.MAX_VALUE);
    }
}
