package tailrace.bridge;

import static java.nio.charset.StandardCharsets.UTF_8;
import static tailrace.bridge.Reflection.findHandle;
import static tailrace.bridge.Reflection.invoke;
import static tailrace.bridge.Reflection.invokeStatic;

import java.lang.invoke.MethodHandle;

/** Converts the values of one type between Java objects and the engine's row encoding ({@code column/row.h}). */
record Codec(Reader reader, Writer writer, boolean isNullable) {
    static final int NULL_TAG = 0;
    static final int VALUE_TAG = 1;
    private static final int LONG_TEXT_TAG = 255;
    private static final String CONVERTER = "table.data.conversion.DataStructureConverter";
    private static final MethodHandle TO_INTERNAL = findHandle(CONVERTER, "toInternal", Object.class);
    private static final MethodHandle TO_EXTERNAL = findHandle(CONVERTER, "toExternal", Object.class);

    /** Reads what follows the tag of a value that is not NULL. */
    interface Reader {
        Object read(Message input, int tag) throws Throwable;
    }

    /** Writes a value that is not NULL, with its tag. */
    interface Writer {
        void write(Message output, Object value) throws Throwable;
    }

    /** For the conversion class of a {@code DataType}. Flink's converters map it to an internal structure. */
    static Codec forDataType(Object dataType, ClassLoader loader) throws Throwable {
        Codec internal = InternalCodecs.create(invoke(dataType, "getLogicalType"));
        if (invoke(dataType, "getConversionClass") == String.class) {
            return new Codec(
                    (input, tag) -> input.readString(readLength(input, tag)),
                    (output, value) -> writeText(output, ((String) value).getBytes(UTF_8)),
                    internal.isNullable);
        }
        Object converter = invokeStatic(CONVERTER + "s", "getConverter", dataType);
        invoke(converter, "open", loader);
        if (Reflection.<Boolean>invoke(converter, "isIdentityConversion")) return internal;
        return new Codec(
                (input, tag) -> (Object) TO_EXTERNAL.invokeExact(converter, internal.reader.read(input, tag)),
                (output, value) -> internal.write(output, (Object) TO_INTERNAL.invokeExact(converter, value)),
                internal.isNullable);
    }

    Object read(Message input) throws Throwable {
        int tag = Byte.toUnsignedInt(input.readByte());
        return tag == NULL_TAG ? null : reader.read(input, tag);
    }

    void write(Message output, Object value) throws Throwable {
        if (value != null) writer.write(output, value);
        else if (isNullable) output.writeByte(NULL_TAG);
        else throw new Rejection("it produced NULL for a type that is NOT NULL");
    }

    static int readLength(Message input, int tag) {
        return tag == LONG_TEXT_TAG ? input.readInt() : tag - 1;
    }

    static void writeText(Message output, byte[] text) {
        if (text.length + 1 < LONG_TEXT_TAG) output.writeByte(text.length + 1);
        else output.writeByte(LONG_TEXT_TAG).writeInt(text.length);
        output.writeBytes(text, 0, text.length);
    }
}
