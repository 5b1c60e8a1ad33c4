import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.function.IntConsumer;
import java.util.regex.Matcher;
import java.util.zip.Deflater;
import javax.annotation.processing.AbstractProcessor;
import javax.annotation.processing.RoundEnvironment;
import javax.annotation.processing.SupportedAnnotationTypes;
import javax.lang.model.element.TypeElement;

/** usage: Scenes LIBRARY SCENE [NUMBER]. It talks as target.h does, and builds with JDK 8. */
public class Scenes {
    static final List<Object> kept = new ArrayList<>();
    static Instrumentation instrumentation;

    public static native void leak(int size);
    static native void churn();
    static native void stay(int pairs);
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

    /** Loading it deoptimises its loaders, so it leaks from under their handlers. */
    static class Square extends Shape {
        static { leak(555); }

        int sides() { return 4; }
    }

    static int surprised(Shape shape, String name) throws Exception {
        Class.forName(name);
        return shape.sides();
    }

    /** A call through a method handle has a handler of its own. */
    static int optimistic(MethodHandle surprised, Shape shape, String name) throws Throwable {
        return (int) surprised.invokeExact(shape, name) + shape.sides();
    }

    /** No branch is new in the last round, as one would leave the compiled code too soon. */
    static void deoptimised() throws Throwable {
        MethodHandle surprised = MethodHandles.lookup().findStatic(
            Scenes.class, "surprised", MethodType.methodType(int.class, Shape.class, String.class));
        String[] names = { "Scenes$Shape", "Scenes$Square" };

        for (int i = 0; i <= 200000; i++)
            optimistic(surprised, new Shape(), names[i / 200000]);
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

    /** The name ends in a letter above 0xffff. */
    static void script\ud835\udcb3() {
        leak(222);
    }

    static void stayInC() {
        stay(20000);
    }

    static void collections() {
        Thread thread = new Thread(Scenes::stayInC);

        thread.start();
        while (thread.isAlive())
            System.gc();
    }

    static void all() throws Throwable {
        tiers();
        calledBack(3);
        deoptimised();
        viaUnsafe();
        viaDirectBuffer();
        viaZip();
        viaMap();
        inThreads();
        script\ud835\udcb3();
    }

    /** What each round makes a new version of. */
    public static class Plugin00000 implements IntConsumer {
        public void accept(int size) {
            for (int i = 0; i <= 2000; i++)
                step(i % 1000 == 0 ? size : 0);
        }

        void step(int size) { Scenes.leak(size); }
    }

    static String constant(String text) {
        return "\1" + (char) (text.length() >> 8) + (char) (text.length() & 255) + text;
    }

    /** Plugin00000's class file, with another number in its name, and step renamed and moved to LINE. */
    static byte[] plugin(String number, String step, int line) throws Exception {
        String tableOfOneLine = "\0\0\0\6\0\1\0\0";
        String moved = tableOfOneLine + (char) (line >> 8) + (char) (line & 255);

        return new String(Files.readAllBytes(Paths.get("Scenes$Plugin00000.class")), ISO_8859_1)
            .replace("00000", number)
            .replace(constant("step"), constant(step))
            .replaceAll("(?s)" + tableOfOneLine + "..", Matcher.quoteReplacement(moved))
            .getBytes(ISO_8859_1);
    }

    static IntConsumer load(byte[] code) throws Exception {
        return (IntConsumer) new ClassLoader(Scenes.class.getClassLoader()) {
            Class<?> define() { return defineClass(null, code, 0, code.length); }
        }.define().getDeclaredConstructor().newInstance();
    }

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    static IntConsumer version(String how, int round) throws Exception {
        switch (how) {
        case "renamed": return load(plugin("" + round, "step", round));
        case "redeployed": return load(plugin("00000", "step" + round / 100, round));
        case "verbose": return load(plugin("00000", String.format("step%0900d", round), round));
        default:
            instrumentation.redefineClasses(
                new ClassDefinition(Plugin00000.class, plugin("00000", "step", round)));
            return new Plugin00000();
        }
    }

    /** Each round leaks blocks of its own number of bytes, from the line of that number. */
    static void versions(String how, int rounds) throws Exception {
        for (int round = 10000; round < 10000 + rounds; round++) {
            version(how, round).accept(round);
            if (round % 5 == 0 && !how.equals("verbose"))
                System.gc();
            if (round % 100 == 4 && System.getenv("BURSTS") != null)
                sayAndWait("resting");
        }
    }

    static class Node {
        Object next, load;
    }

    static void store(Node[] nodes, int at) {
        nodes[at].next = nodes[at * 7919 % nodes.length];
        nodes[at].load = new int[20];
    }

    static void storeAll(Node[] nodes) {
        for (int at = 0; at < nodes.length; at++)
            store(nodes, at);
    }

    /** The collector's barriers allocate their buffers. */
    static void barriers() {
        Node[] nodes = new Node[100000];

        Arrays.setAll(nodes, at -> new Node());
        System.gc();
        for (int round = 0; round < 30; round++)
            storeAll(nodes);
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

    public static void main(String[] words) throws Throwable {
        int number = words.length > 2 ? Integer.parseInt(words[2]) : 0;

        System.load(words[0]);
        for (int i = 0; i < 200 && words[1].equals("churn"); i++)
            churnAt(10, 10000);
        sayAndWait("ready");
        long start = System.nanoTime();
        switch (words[1]) {
        case "all": all(); break;
        case "collections": collections(); break;
        case "barriers": barriers(); break;
        case "statements": statements(number != 0); break;
        case "churn": churnAt(10, number); break;
        default: versions(words[1], number);
        }
        sayAndWait("seconds " + (System.nanoTime() - start) / 1e9 + "\ndone");
    }
}
