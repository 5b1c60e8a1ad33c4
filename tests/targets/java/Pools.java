import io.netty.buffer.PooledByteBufAllocator;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Extends Netty's pool and the Java heap, beside a direct buffer and classes that are the caller's own. */
public class Pools {
    public static class Plugin {}

    static class Loader extends ClassLoader {
        Class<?> define(byte[] code) {
            return defineClass("Pools$Plugin", code, 0, code.length);
        }
    }

    static final List<Object> kept = new ArrayList<>();

    static void pooled() {
        kept.add(PooledByteBufAllocator.DEFAULT.directBuffer(1 << 20));
    }

    static void direct() {
        kept.add(ByteBuffer.allocateDirect(1 << 20));
    }

    public static void main(String[] arguments) throws Exception {
        byte[] code = Pools.class.getResourceAsStream("Pools$Plugin.class").readAllBytes();

        pooled();
        System.out.println("ready");
        System.in.read();
        for (int i = 0; i < 20; i++) pooled();
        direct();
        kept.add(new byte[64 << 20]);
        for (int i = 0; i < 1000; i++) kept.add(new Loader().define(code));
        System.out.println("done");
        System.in.read();
    }
}
