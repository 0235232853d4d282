package tailrace.bridge;

import static tailrace.bridge.Codec.VALUE_TAG;
import static tailrace.bridge.Reflection.findHandle;
import static tailrace.bridge.Reflection.invoke;
import static tailrace.bridge.Reflection.invokeStatic;

import java.lang.invoke.MethodHandle;
import java.lang.reflect.Array;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The codecs of Flink's internal data structures, such as {@code RowData} and {@code DecimalData}. */
final class InternalCodecs {
    private static final int MAX_LONG_DIGITS = 18;
    private static final int MAX_MILLISECOND_PRECISION = 3;
    private static final long NANOS_PER_MILLI = 1_000_000;

    private static final MethodHandle NEW_STRING = findHandle("table.data.StringData", "fromBytes", byte[].class);
    private static final MethodHandle GET_STRING = findHandle("table.data.StringData", "toBytes");
    private static final MethodHandle NEW_DECIMAL =
            findHandle("table.data.DecimalData", "fromBigDecimal", BigDecimal.class, int.class, int.class);
    private static final MethodHandle GET_DECIMAL = findHandle("table.data.DecimalData", "toBigDecimal");
    private static final MethodHandle NEW_TIMESTAMP =
            findHandle("table.data.TimestampData", "fromEpochMillis", long.class, int.class);
    private static final MethodHandle GET_MILLIS = findHandle("table.data.TimestampData", "getMillisecond");
    private static final MethodHandle GET_NANOS = findHandle("table.data.TimestampData", "getNanoOfMillisecond");
    private static final MethodHandle NEW_ARRAY = findHandle("table.data.GenericArrayData", "<init>", Object[].class);
    private static final MethodHandle GET_SIZE = findHandle("table.data.ArrayData", "size");
    private static final MethodHandle GET_ELEMENT =
            findGetter("table.data.ArrayData", "ElementGetter", "getElementOrNull", int.class);
    private static final MethodHandle NEW_MAP = findHandle("table.data.GenericMapData", "<init>", Map.class);
    private static final MethodHandle GET_KEYS = findHandle("table.data.MapData", "keyArray");
    private static final MethodHandle GET_VALUES = findHandle("table.data.MapData", "valueArray");
    private static final MethodHandle NEW_ROW = findHandle("table.data.GenericRowData", "of", Object[].class);
    private static final MethodHandle GET_FIELD = findGetter("table.data.RowData", "FieldGetter", "getFieldOrNull");

    private interface Conversion<From, To> {
        To convert(From value) throws Throwable;
    }

    private InternalCodecs() {}

    static Codec create(Object type) throws Throwable {
        Codec codec = createNullable(type);
        return new Codec(codec.reader(), codec.writer(), invoke(type, "isNullable"));
    }

    private static Codec createNullable(Object type) throws Throwable {
        String root = Types.getRoot(type);
        List<Object> children = Types.getChildren(type);
        return switch (root) {
            case "NULL" -> createTagged((input, tag) -> null, (output, value) -> output.writeByte(0));
            case "BOOLEAN" -> createTagged(
                    (input, tag) -> input.readByte() != 0,
                    (output, value) -> output.writeByte((Boolean) value ? 1 : 0));
            case "TINYINT" -> createTagged(
                    (input, tag) -> input.readByte(), (output, value) -> output.writeByte((Byte) value));
            case "SMALLINT" -> createTagged(
                    (input, tag) -> input.readShort(), (output, value) -> output.writeShort((Short) value));
            case "INTEGER", "DATE", "TIME_WITHOUT_TIME_ZONE", "INTERVAL_YEAR_MONTH" -> createTagged(
                    (input, tag) -> input.readInt(), (output, value) -> output.writeInt((Integer) value));
            case "BIGINT", "INTERVAL_DAY_TIME" -> createTagged(
                    (input, tag) -> input.readLong(), (output, value) -> output.writeLong((Long) value));
            case "FLOAT" -> createTagged(
                    (input, tag) -> Float.intBitsToFloat(input.readInt()),
                    (output, value) -> output.writeInt(Float.floatToIntBits((Float) value)));
            case "DOUBLE" -> createTagged(
                    (input, tag) -> Double.longBitsToDouble(input.readLong()),
                    (output, value) -> output.writeLong(Double.doubleToLongBits((Double) value)));
            case "DECIMAL" -> createDecimal(Types.getPrecision(type), invoke(type, "getScale"));
            case "TIMESTAMP_WITHOUT_TIME_ZONE", "TIMESTAMP_WITH_LOCAL_TIME_ZONE" -> createTimestamp(
                    Types.getPrecision(type));
            case "CHAR", "VARCHAR" -> createBinary(
                    bytes -> (Object) NEW_STRING.invokeExact((Object) bytes),
                    value -> (byte[]) (Object) GET_STRING.invokeExact(value));
            case "BINARY", "VARBINARY", "UUID" -> createBinary(bytes -> bytes, value -> (byte[]) value);
            case "VARIANT" -> createVariant();
            case "BITMAP" -> createBitmap();
            case "RAW" -> createRaw(invoke(invoke(type, "getTypeSerializer"), "duplicate"));
            case "ARRAY" -> createArray(children.get(0));
            case "MAP" -> createMap(children.get(0), children.get(1));
            case "MULTISET" -> createMap(children.get(0), Reflection.construct("table.types.logical.IntType", false));
            case "ROW", "STRUCTURED_TYPE" -> createRow(children);
            default -> throw new Rejection("the type " + type + " is not supported");
        };
    }

    private static MethodHandle findGetter(String container, String getter, String name, Class<?>... index) {
        try {
            Class<?> type = Reflection.findClass(container);
            Class<?>[] parameters = index.length == 0 ? new Class<?>[] {type} : new Class<?>[] {type, index[0]};
            return findHandle(container + "$" + getter, name, parameters);
        } catch (ClassNotFoundException error) {
            throw new LinkageError("Flink's jars lack " + container, error);
        }
    }

    private static Codec createTagged(Codec.Reader reader, Codec.Writer writer) {
        return new Codec(reader, (output, value) -> writer.write(output.writeByte(VALUE_TAG), value), true);
    }

    private static Codec createBinary(Conversion<byte[], Object> decoder, Conversion<Object, byte[]> encoder) {
        return new Codec(
                (input, tag) -> decoder.convert(input.readBytes(Codec.readLength(input, tag))),
                (output, value) -> Codec.writeText(output, encoder.convert(value)),
                true);
    }

    private static BigInteger readInt128(Message input) {
        long low = input.readLong();
        long high = input.readLong();
        if (high == low >> 63) return BigInteger.valueOf(low);
        return new BigInteger(ByteBuffer.allocate(2 * Long.BYTES).putLong(high).putLong(low).array());
    }

    private static void writeInt128(Message output, BigInteger value) {
        output.writeLong(value.longValue()).writeLong(value.shiftRight(Long.SIZE).longValue());
    }

    private static Codec createDecimal(int precision, int scale) {
        return createTagged(
                (input, tag) -> {
                    Object number = precision <= MAX_LONG_DIGITS
                            ? BigDecimal.valueOf(input.readLong(), scale)
                            : new BigDecimal(readInt128(input), scale);
                    return (Object) NEW_DECIMAL.invokeExact(number, precision, scale);
                },
                (output, value) -> {
                    BigDecimal number = (BigDecimal) (Object) GET_DECIMAL.invokeExact(value);
                    number = number.setScale(scale, RoundingMode.HALF_UP);
                    if (number.precision() > precision) {
                        throw new Rejection(number + " does not fit DECIMAL(" + precision + ", " + scale + ")");
                    }
                    if (precision <= MAX_LONG_DIGITS) output.writeLong(number.unscaledValue().longValue());
                    else writeInt128(output, number.unscaledValue());
                });
    }

    private static Codec createTimestamp(int precision) {
        if (precision <= MAX_MILLISECOND_PRECISION) {
            return createTagged(
                    (input, tag) -> (Object) NEW_TIMESTAMP.invokeExact(input.readLong(), 0),
                    (output, value) -> output.writeLong((long) GET_MILLIS.invokeExact(value)));
        }
        BigInteger divisor = BigInteger.valueOf(NANOS_PER_MILLI);
        return createTagged(
                (input, tag) -> {
                    BigInteger nanos = readInt128(input);
                    BigInteger fraction = nanos.mod(divisor);
                    long millis = nanos.subtract(fraction).divide(divisor).longValue();
                    return (Object) NEW_TIMESTAMP.invokeExact(millis, fraction.intValue());
                },
                (output, value) -> {
                    BigInteger millis = BigInteger.valueOf((long) GET_MILLIS.invokeExact(value));
                    BigInteger fraction = BigInteger.valueOf((int) GET_NANOS.invokeExact(value));
                    writeInt128(output, millis.multiply(divisor).add(fraction));
                });
    }

    /** The metadata has a header, a count of keys, one more offset than that, and then the keys. */
    private static int getVariantMetadataLength(byte[] variant) {
        int width = (variant[0] >> 6 & 3) + 1;
        int lastOffset = 1 + width * (readUnsigned(variant, 1, width) + 1);
        return lastOffset + width + readUnsigned(variant, lastOffset, width);
    }

    private static int readUnsigned(byte[] bytes, int offset, int width) {
        int value = 0;
        for (int i = 0; i < width; i++) value |= Byte.toUnsignedInt(bytes[offset + i]) << i * Byte.SIZE;
        return value;
    }

    private static Codec createVariant() {
        MethodHandle constructor = findHandle("types.variant.BinaryVariant", "<init>", byte[].class, byte[].class);
        MethodHandle getMetadata = findHandle("types.variant.BinaryVariant", "getMetadata");
        MethodHandle getValue = findHandle("types.variant.BinaryVariant", "getValue");
        return createBinary(
                bytes -> {
                    int length = getVariantMetadataLength(bytes);
                    return constructor.invoke(
                            Arrays.copyOfRange(bytes, length, bytes.length), Arrays.copyOf(bytes, length));
                },
                variant -> {
                    byte[] metadata = (byte[]) getMetadata.invoke(variant);
                    byte[] value = (byte[]) getValue.invoke(variant);
                    int length = getVariantMetadataLength(metadata);
                    return ByteBuffer.allocate(length + value.length).put(metadata, 0, length).put(value).array();
                });
    }

    private static Codec createBitmap() {
        MethodHandle fromBytes = findHandle("types.bitmap.Bitmap", "fromBytes", byte[].class);
        MethodHandle toBytes = findHandle("types.bitmap.Bitmap", "toBytes");
        return createBinary(bytes -> fromBytes.invoke(bytes), value -> (byte[]) toBytes.invoke(value));
    }

    private static Codec createRaw(Object serializer) throws ClassNotFoundException {
        Class<?> serializerClass = Reflection.findClass("api.common.typeutils.TypeSerializer");
        MethodHandle fromBytes = findHandle("table.data.RawValueData", "fromBytes", byte[].class);
        MethodHandle toBytes = findHandle("table.data.RawValueData", "toBytes", serializerClass);
        return createBinary(bytes -> fromBytes.invoke(bytes), value -> (byte[]) toBytes.invoke(value, serializer));
    }

    /** Flink's getter for a NOT NULL type would return a default instead of a null that is there. */
    private static Object createElementGetter(Object type) throws Throwable {
        Object nullableType = invoke(type, "copy", true);
        return invokeStatic("table.data.ArrayData", "createElementGetter", nullableType);
    }

    private static Codec createArray(Object elementType) throws Throwable {
        Codec element = create(elementType);
        Object getter = createElementGetter(elementType);
        Class<?> elementClass =
                invokeStatic("table.types.logical.utils.LogicalTypeUtils", "toInternalConversionClass", elementType);
        return createTagged(
                (input, tag) -> {
                    Object[] elements = (Object[]) Array.newInstance(elementClass, input.readInt());
                    for (int i = 0; i < elements.length; i++) elements[i] = element.read(input);
                    return (Object) NEW_ARRAY.invokeExact((Object) elements);
                },
                (output, array) -> {
                    int size = (int) GET_SIZE.invokeExact(array);
                    output.writeInt(size);
                    for (int i = 0; i < size; i++) {
                        element.write(output, (Object) GET_ELEMENT.invokeExact(getter, array, i));
                    }
                });
    }

    private static Codec createMap(Object keyType, Object valueType) throws Throwable {
        Codec key = create(keyType);
        Codec value = create(valueType);
        Object keyGetter = createElementGetter(keyType);
        Object valueGetter = createElementGetter(valueType);
        return createTagged(
                (input, tag) -> {
                    Map<Object, Object> entries = new LinkedHashMap<>();
                    for (int size = input.readInt(); size > 0; size--) entries.put(key.read(input), value.read(input));
                    return (Object) NEW_MAP.invokeExact((Object) entries);
                },
                (output, map) -> {
                    Object keys = GET_KEYS.invokeExact(map);
                    Object values = GET_VALUES.invokeExact(map);
                    int size = (int) GET_SIZE.invokeExact(keys);
                    output.writeInt(size);
                    for (int i = 0; i < size; i++) {
                        key.write(output, (Object) GET_ELEMENT.invokeExact(keyGetter, keys, i));
                        value.write(output, (Object) GET_ELEMENT.invokeExact(valueGetter, values, i));
                    }
                });
    }

    private static Codec createRow(List<Object> fieldTypes) throws Throwable {
        Codec[] fields = new Codec[fieldTypes.size()];
        Object[] getters = new Object[fields.length];
        for (int i = 0; i < fields.length; i++) {
            fields[i] = create(fieldTypes.get(i));
            Object nullableType = invoke(fieldTypes.get(i), "copy", true);
            getters[i] = invokeStatic("table.data.RowData", "createFieldGetter", nullableType, i);
        }
        return createTagged(
                (input, tag) -> {
                    Object[] values = new Object[fields.length];
                    for (int i = 0; i < fields.length; i++) values[i] = fields[i].read(input);
                    return (Object) NEW_ROW.invokeExact((Object) values);
                },
                (output, row) -> {
                    for (int i = 0; i < fields.length; i++) {
                        fields[i].write(output, (Object) GET_FIELD.invokeExact(getters[i], row));
                    }
                });
    }
}
