import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;

/** What JDK 21 added: foreign functions and virtual threads. */
public class Modern {
    static final MethodHandle malloc = Linker.nativeLinker().downcallHandle(
        Linker.nativeLinker().defaultLookup().find("malloc").get(),
        FunctionDescriptor.of(ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG));

    static long foreign(long size) {
        try {
            return (long) malloc.invokeExact(size);
        } catch (Throwable problem) {
            throw new AssertionError(problem);
        }
    }

    static void afterParking(int depth) {
        if (depth > 0) {
            afterParking(depth - 1);
            return;
        }
        Thread.yield();
        foreign(7654321);
    }

    public static void main(String[] words) throws Exception {
        foreign(1);
        Scenes.sayAndWait("ready");
        foreign(1234567);
        Thread.startVirtualThread(() -> afterParking(200)).join();
        Scenes.sayAndWait("done");
    }
}
