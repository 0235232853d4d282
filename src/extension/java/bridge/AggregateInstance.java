package tailrace.bridge;

import java.lang.invoke.MethodHandle;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;

/**
 * An {@code AggregateFunction}. The engine stores each group's accumulator as bytes, which are part of the checkpoint
 * format. They are empty for a new group, or one of:
 *
 * <pre>
 * PLAIN, snapshot
 * LOGGED, snapshot, { flags, arguments }, version
 * </pre>
 *
 * The snapshot and the arguments are in the row encoding, and the version is 8 random bytes. A large accumulator is
 * LOGGED, so that a batch costs time in proportion to its rows: the object stays in a cache under its version, and only
 * the new rows are appended. They are replayed after a cache miss. Once they outgrow the snapshot, a new one replaces
 * both.
 */
final class AggregateInstance extends Instance {
    private static final int PLAIN = 0;
    private static final int LOGGED = 1;
    private static final int MIN_LOGGED_BYTES = 512;
    private static final int IS_RETRACTION = 1;
    private static final int NEEDS_RESULT = 2;
    /** In a request, in place of the length of an accumulator whose version alone is sent. */
    private static final int VERSION_ONLY = -1;
    /** Objects take about ten times their stored size, so the caches of all threads fill a third of the heap. */
    private static final int HEAP_BYTES_PER_CACHED_BYTE = 32;

    /** The request must be repeated with whole accumulators. It has had no effect. */
    static final class CacheMiss extends Exception {
        private static final long serialVersionUID = 1;

        CacheMiss() {
            super(null, null, false, false);
        }
    }

    private static final class Accumulator {
        Object value;
        long version;
        /** Of a LOGGED one: the offsets of its log and of its version. Otherwise both are 0. */
        int logStart;
        int logEnd;
        /** The records to append; null if a new snapshot is needed. */
        Message newRecords;
    }

    private final Codec codec;
    private final MethodHandle createAccumulator;
    private final MethodHandle getValue;
    private final boolean canReplay;
    private final SplittableRandom random = new SplittableRandom();
    /** By version, least recently stored first. */
    private final Map<Long, Accumulator> cache = new LinkedHashMap<>();
    private final long maxCachedBytes;
    private long cachedBytes;

    AggregateInstance(CallSite site, int parallelism) throws Throwable {
        super(site);
        codec = Codec.forDataType(site.accumulatorType, site.definition.loader);
        createAccumulator = Overloads.bind(site.function, "createAccumulator", List.of());
        getValue = Reflection.findHandle("table.functions.AggregateFunction", "getValue", Object.class);
        canReplay = site.isDeterministic();
        maxCachedBytes = Runtime.getRuntime().maxMemory() / HEAP_BYTES_PER_CACHED_BYTE / parallelism;
    }

    @Override
    void evaluate(Message request) throws Throwable {
        Accumulator[] groups = takeGroups(request);
        for (Accumulator group : groups) group.newRecords = canReplay && group.logEnd > 0 ? new Message() : null;
        for (int count = request.readInt(); count > 0; count--) {
            Accumulator group = groups[request.readInt()];
            int start = request.position;
            int flags = applyRecord(group, request);
            if (group.newRecords != null) group.newRecords.writeBytes(request.bytes, start, request.position - start);
            if ((flags & NEEDS_RESULT) != 0) writeValue(group);
        }
        for (Accumulator group : groups) storeAccumulator(group);
    }

    void merge(Message request) throws Throwable {
        Accumulator[] groups = takeGroups(request);
        for (int count = request.readInt(); count > 0; count--) {
            Accumulator group = groups[request.readInt()];
            request.readByte();
            int length = Codec.readLength(request, Byte.toUnsignedInt(request.readByte()));
            // Never a cached object, since the function may share its parts with the group's.
            Object other = parseAccumulator(request, length).value;
            Object ignored = site.merge.invokeExact(new Object[] {group.value, List.of(other)});
        }
        for (Accumulator group : groups) storeAccumulator(group);
    }

    void getValues(Message request) throws Throwable {
        for (Accumulator group : takeGroups(request)) {
            writeValue(group);
            if (group.logEnd > 0) addToCache(group);
        }
    }

    private void writeValue(Accumulator group) throws Throwable {
        result.write(response, (Object) getValue.invokeExact(site.function, group.value));
    }

    private int applyRecord(Accumulator group, Message input) throws Throwable {
        int flags = input.readByte();
        Object[] arguments = readArguments(input, 1);
        arguments[0] = group.value;
        MethodHandle method = (flags & IS_RETRACTION) == 0 ? site.evaluate : site.retract;
        if (method == null) throw new Rejection("it needs a retract() method, as it had when its state was saved");
        Object ignored = method.invokeExact(arguments);
        return flags;
    }

    /** Removes them from the cache, so that a failure leaves no changed object under an old version. */
    private Accumulator[] takeGroups(Message request) throws Throwable {
        Accumulator[] groups = new Accumulator[request.readInt()];
        for (int i = 0; i < groups.length; i++) {
            int length = request.readInt();
            groups[i] = length == VERSION_ONLY ? cache.get(request.readLong()) : findOrParse(request, length);
            if (groups[i] == null) throw new CacheMiss();
        }
        for (Accumulator group : groups) {
            if (group.logEnd > 0 && cache.remove(group.version, group)) cachedBytes -= group.logEnd;
        }
        return groups;
    }

    private Accumulator findOrParse(Message input, int length) throws Throwable {
        int start = input.position;
        if (length > 0 && input.bytes[start] == LOGGED) {
            input.skip(length - Long.BYTES);
            Accumulator cached = cache.get(input.readLong());
            if (cached != null) return cached;
            input.position = start;
        }
        return parseAccumulator(input, length);
    }

    private Accumulator parseAccumulator(Message input, int length) throws Throwable {
        Accumulator accumulator = new Accumulator();
        if (length == 0) {
            accumulator.value = createAccumulator.invokeExact(new Object[0]);
            return accumulator;
        }
        int start = input.position;
        int format = input.readByte();
        accumulator.value = codec.read(input);
        if (format == LOGGED) {
            accumulator.logStart = input.position - start;
            accumulator.logEnd = length - Long.BYTES;
            while (input.position - start < accumulator.logEnd) applyRecord(accumulator, input);
            accumulator.version = input.readLong();
        }
        return accumulator;
    }

    /** Writes the number of stored bytes to keep, and then the length and the content of those to append. */
    private void storeAccumulator(Accumulator group) throws Throwable {
        Message records = group.newRecords;
        group.newRecords = null;
        boolean appends = records != null && group.logEnd + records.position <= 2L * group.logStart;
        int lengthOffset = response.writeInt(appends ? group.logEnd : 0).reserve(Integer.BYTES);
        int start = response.position;
        if (appends) {
            response.writeBytes(records.bytes, 0, records.position);
            group.logEnd += records.position;
        } else {
            codec.write(response.writeByte(PLAIN), group.value);
            int length = response.position - start;
            group.logStart = group.logEnd = length < MIN_LOGGED_BYTES ? 0 : length;
            if (group.logEnd > 0) response.bytes[start] = LOGGED;
        }
        if (group.logEnd > 0) {
            group.version = random.nextLong();
            response.writeLong(group.version);
            addToCache(group);
        }
        response.setInt(lengthOffset, response.position - start);
    }

    private void addToCache(Accumulator group) {
        if (cache.putIfAbsent(group.version, group) == null) cachedBytes += group.logEnd;
        Iterator<Accumulator> oldest = cache.values().iterator();
        while (cachedBytes > maxCachedBytes && cache.size() > 1) {
            cachedBytes -= oldest.next().logEnd;
            oldest.remove();
        }
    }
}
