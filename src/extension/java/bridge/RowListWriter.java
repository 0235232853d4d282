package tailrace.bridge;

/** Writes the values that a table function emits for one input row, as an array of rows. */
final class RowListWriter {
    private final Message output;
    private final Codec codec;
    private final boolean isComposite;
    private int countOffset = -1;
    private int count;

    RowListWriter(Instance instance) throws Throwable {
        output = instance.response;
        codec = instance.result;
        isComposite = Types.isComposite(Reflection.invoke(instance.site.resultType, "getLogicalType"));
    }

    void begin() {
        countOffset = output.writeByte(Codec.VALUE_TAG).reserve(Integer.BYTES);
        count = 0;
    }

    /** As in Flink, a null row is skipped, and any other null is a row with a NULL. */
    void add(Object value) throws Throwable {
        if (countOffset < 0) throw new Rejection("collect() is supported only while eval() runs");
        if (isComposite && value == null) return;
        int start = output.position;
        try {
            if (!isComposite) output.writeByte(Codec.VALUE_TAG);
            codec.write(output, value);
        } catch (Throwable error) {
            output.position = start; // The function may catch the error, and continue.
            throw error;
        }
        count++;
    }

    void end() {
        output.setInt(countOffset, count);
        countOffset = -1;
    }
}
