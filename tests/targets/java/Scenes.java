import java.io.File;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.zip.Deflater;
import javax.annotation.processing.AbstractProcessor;
import javax.annotation.processing.RoundEnvironment;
import javax.annotation.processing.SupportedAnnotationTypes;
import javax.lang.model.element.TypeElement;

/** usage: Scenes LIBRARY SCENE [NUMBER]. It talks as target.h does, and builds with JDK 8. */
public class Scenes {
    static final List<Object> kept = new ArrayList<>();

    public static native void leak(int size);
    static native void churn();
    static native void callBack(int depth);

    static void inner(int size) {
        leak(size); // the leaking line
    }

    static void middle(int size) {
        inner(size);
    }

    static void outer(int times, int size) {
        for (int i = 0; i < times; i++)
            middle(size);
    }

    /** The same lines leak while interpreted, and again after each compiler has had them. */
    static void tiers() {
        for (int round = 0; round < 4000; round++)
            outer(round % 100 == 0 ? 10 : 3000, round % 100 == 0 ? 100 : 0);
    }

    static void calledBack(int depth) {
        if (depth == 0)
            leak(777);
        else
            callBack(depth - 1);
    }

    static class Shape {
        int sides() { return 0; }
    }

    static class Square extends Shape {
        int sides() { return 4; }
    }

    /** Loading a subclass deoptimises the callers, which then leak from under their handlers. */
    static void surprise(boolean now) throws Exception {
        if (now) {
            kept.add(Class.forName("Scenes$Square").getDeclaredConstructor().newInstance());
            leak(555);
        }
    }

    static int optimistic(Shape shape, boolean now) throws Exception {
        surprise(now);
        return shape.sides();
    }

    static void deoptimised() throws Exception {
        for (int i = 0; i <= 300000; i++)
            optimistic(new Shape(), i == 300000);
    }

    static void viaUnsafe() throws Exception {
        Field field = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
        field.setAccessible(true);
        field.getType().getMethod("allocateMemory", long.class).invoke(field.get(null), 3000000L);
    }

    static void viaDirectBuffer() {
        kept.add(ByteBuffer.allocateDirect(5000000));
    }

    static void viaZip() {
        kept.add(new Deflater());
    }

    static void viaMap() throws Exception {
        try (RandomAccessFile file = new RandomAccessFile("mapped", "rw")) {
            kept.add(file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, 8 << 20));
        }
    }

    static void inThreads() throws Exception {
        for (int i = 0; i < 3; i++) {
            Thread thread = new Thread(() -> leak(333), "worker-" + i);
            thread.start();
            thread.join();
        }
    }

    static void all() throws Exception {
        tiers();
        calledBack(3);
        deoptimised();
        viaUnsafe();
        viaDirectBuffer();
        viaZip();
        viaMap();
        inThreads();
    }

    /** Renamed, and loaded afresh, for each round. It leaks as many bytes as its name says. */
    public static class Plugin00000 implements Runnable {
        public void run() {
            for (int i = 0; i <= 2000; i++)
                step(i % 1000 == 0 ? Integer.parseInt(getClass().getName().substring(13)) : 0);
        }

        void step(int size) {
            Scenes.leak(size);
        }
    }

    static void loaders(int seconds) throws Exception {
        String template = new String(Files.readAllBytes(new File("Scenes$Plugin00000.class").toPath()),
                                     StandardCharsets.ISO_8859_1);
        long end = System.nanoTime() + seconds * 1000000000L;

        for (int round = 10000; round < 99999 && System.nanoTime() < end; round++) {
            byte[] code = template.replace("00000", "" + round).getBytes(StandardCharsets.ISO_8859_1);
            Class<?> plugin = new ClassLoader(Scenes.class.getClassLoader()) {
                Class<?> define() { return defineClass(null, code, 0, code.length); }
            }.define();

            ((Runnable) plugin.getDeclaredConstructor().newInstance()).run();
            if (round % 5 == 0)
                System.gc();
        }
    }

    static void query(Connection database, boolean close) throws Exception {
        PreparedStatement statement = database.prepareStatement("select 1, 2, 3");
        if (close)
            statement.close();
    }

    static void statements(boolean close) throws Exception {
        Connection database = DriverManager.getConnection("jdbc:sqlite::memory:");
        kept.add(database);
        for (int i = 0; i < 3000; i++)
            query(database, close);
    }

    /** Gives javac one more class each round until a line comes, so it is at work when attached to. */
    @SupportedAnnotationTypes("*")
    public static class KeepBusy extends AbstractProcessor {
        int rounds;

        public boolean process(Set<? extends TypeElement> annotations, RoundEnvironment round) {
            String name = "Round" + rounds;

            if (rounds++ == 0)
                System.out.println("ready");
            try {
                if (System.in.available() == 0)
                    try (Writer source = processingEnv.getFiler().createSourceFile(name).openWriter()) {
                        source.write("class " + name + " {}");
                    }
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
            return false;
        }
    }

    static void churnAt(int depth, int pairs) {
        if (depth > 0)
            churnAt(depth - 1, pairs);
        else
            for (int i = 0; i < pairs; i++)
                churn();
    }

    static void sayAndWait(String line) throws Exception {
        System.out.println(line);
        if (System.getenv("NOW") == null)
            System.in.read();
    }

    public static void main(String[] words) throws Exception {
        int number = words.length > 2 ? Integer.parseInt(words[2]) : 0;

        System.load(words[0]);
        for (int i = 0; i < 200 && words[1].equals("churn"); i++)
            churnAt(10, 10000);
        sayAndWait("ready");
        long start = System.nanoTime();
        switch (words[1]) {
        case "all": all(); break;
        case "loaders": loaders(number); break;
        case "statements": statements(number != 0); break;
        case "churn": churnAt(10, number); break;
        }
        sayAndWait("seconds " + (System.nanoTime() - start) / 1e9 + "\ndone");
    }
}
