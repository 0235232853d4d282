package tailrace.bridge;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** A little-endian byte array that is either read or written, from its start. */
final class Message {
    private static final VarHandle SHORT = MethodHandles.byteArrayViewVarHandle(short[].class, LITTLE_ENDIAN);
    private static final VarHandle INT = MethodHandles.byteArrayViewVarHandle(int[].class, LITTLE_ENDIAN);
    private static final VarHandle LONG = MethodHandles.byteArrayViewVarHandle(long[].class, LITTLE_ENDIAN);
    private static final int MAX_LENGTH = Integer.MAX_VALUE - 16;

    byte[] bytes;
    int position;

    Message(byte[] bytes) {
        this.bytes = bytes;
    }

    Message() {
        this(new byte[64]);
    }

    /** Returns the position before it. */
    int skip(int length) {
        position += length;
        return position - length;
    }

    byte readByte() {
        return bytes[position++];
    }

    short readShort() {
        return (short) SHORT.get(bytes, skip(Short.BYTES));
    }

    int readInt() {
        return (int) INT.get(bytes, skip(Integer.BYTES));
    }

    long readLong() {
        return (long) LONG.get(bytes, skip(Long.BYTES));
    }

    byte[] readBytes(int length) {
        return Arrays.copyOfRange(bytes, skip(length), position);
    }

    String readString(int length) {
        return new String(bytes, skip(length), length, UTF_8);
    }

    List<String> readStrings() {
        List<String> strings = new ArrayList<>();
        for (int count = readInt(); count > 0; count--) strings.add(readString(readInt()));
        return strings;
    }

    /** Skips bytes that the caller then writes, and returns their position. It may replace {@code bytes}. */
    int reserve(int length) {
        if (length > bytes.length - position) {
            if (length > MAX_LENGTH - position) {
                throw new Rejection("the results of one batch exceed 2 GiB; lower 'tailrace.batch-rows'");
            }
            bytes = Arrays.copyOf(bytes, (int) Math.min(2L * (position + length), MAX_LENGTH));
        }
        return skip(length);
    }

    Message writeByte(int value) {
        int offset = reserve(1);
        bytes[offset] = (byte) value;
        return this;
    }

    void writeShort(short value) {
        int offset = reserve(Short.BYTES);
        SHORT.set(bytes, offset, value);
    }

    Message writeInt(int value) {
        setInt(reserve(Integer.BYTES), value);
        return this;
    }

    void setInt(int offset, int value) {
        INT.set(bytes, offset, value);
    }

    Message writeLong(long value) {
        int offset = reserve(Long.BYTES);
        LONG.set(bytes, offset, value);
        return this;
    }

    void writeBytes(byte[] source, int start, int length) {
        int offset = reserve(length);
        System.arraycopy(source, start, bytes, offset, length);
    }

    Message writeString(String text) {
        byte[] encoded = text.getBytes(UTF_8);
        writeInt(encoded.length).writeBytes(encoded, 0, encoded.length);
        return this;
    }

    byte[] toByteArray() {
        return Arrays.copyOf(bytes, position);
    }
}
