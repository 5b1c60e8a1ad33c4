import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;

/** What JDK 21 added: foreign functions and virtual threads. */
public class Modern {
    static final Linker linker = Linker.nativeLinker();
    static final MethodHandle malloc = inC("malloc", FunctionDescriptor.of(JAVA_LONG, JAVA_LONG));

    static MethodHandle inC(String name, FunctionDescriptor type) {
        return linker.downcallHandle(linker.defaultLookup().find(name).get(), type);
    }

    static long foreign(long size) {
        try {
            return (long) malloc.invokeExact(size);
        } catch (Throwable problem) {
            throw new AssertionError(problem);
        }
    }

    static int compare(long left, long right) {
        foreign(2345678);
        return 0;
    }

    /** C calls back into Java. */
    static void sort() throws Throwable {
        FunctionDescriptor type = FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_LONG);
        MethodHandle compare = MethodHandles.lookup().findStatic(Modern.class, "compare", type.toMethodType());
        MemorySegment stub = linker.upcallStub(compare, type, Arena.global());

        inC("qsort", FunctionDescriptor.ofVoid(JAVA_LONG, JAVA_LONG, JAVA_LONG, ADDRESS))
            .invokeExact(foreign(2), 2L, 1L, stub);
    }

    static void afterParking(int depth) {
        if (depth > 0) {
            afterParking(depth - 1);
            return;
        }
        Thread.yield();
        foreign(7654321);
    }

    public static void main(String[] words) throws Throwable {
        foreign(1);
        Scenes.sayAndWait("ready");
        foreign(1234567);
        sort();
        Thread.startVirtualThread(() -> afterParking(200)).join();
        Scenes.sayAndWait("done");
    }
}
