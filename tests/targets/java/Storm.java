import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.Adler32;
import java.util.zip.Deflater;

/**
 * usage: Storm LIBRARY THREADS. The storm of storm.cpp in a JVM: half of the threads run that, and
 * half run Java that allocates off the heap, collects garbage and takes the JVM's own signals.
 */
public class Storm {
    static volatile boolean stopping;

    static native void begin();
    static native void work(int seed);
    static native void end();

    static void compress(byte[] bytes) {
        Deflater deflater = new Deflater();
        Adler32 sum = new Adler32();

        deflater.setInput(bytes);
        deflater.finish();
        deflater.deflate(new byte[2 * bytes.length + 64]);
        sum.update(bytes);
        if (deflater.getAdler() != (int) sum.getValue())
            throw new IllegalStateException("harmed: a checksum");
        deflater.end();
    }

    static void workInJava(int seed) {
        for (int turn = seed; !stopping; turn++) {
            ByteBuffer buffer = turn % 7 == 0 ? null : ByteBuffer.allocateDirect(1 + turn % 3000);

            try {
                byte[] bytes = new byte[buffer.capacity()];

                buffer.put(0, (byte) turn).get(bytes);
                compress(bytes);
                Thread.sleep(50);
            } catch (NullPointerException expected) {
                if (turn % 1001 == 0)
                    System.gc();
            } catch (InterruptedException e) {
                throw new IllegalStateException("harmed: a sleep");
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        List<Thread> workers = new ArrayList<>();

        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        System.load(arguments[0]);
        begin();
        for (int i = Integer.parseInt(arguments[1]); i > 0; i--) {
            int seed = i;

            workers.add(new Thread(i % 2 == 0 ? () -> work(seed) : () -> workInJava(seed)));
        }
        workers.forEach(Thread::start);
        System.out.println("ready");
        System.in.read();
        stopping = true;
        end();
        for (Thread worker : workers)
            worker.join();
        System.out.println("done");
        Runtime.getRuntime().halt(0);
    }
}
