package tailrace.bridge;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;

/** The one method that the engine calls. Any thread may call it; one thread at a time uses an instance. */
final class Bridge {
    // Both enums have the order of their counterparts in ../jvm.h.
    private enum Operation { DESCRIBE, RESOLVE, OPEN, EVALUATE, MERGE, GET_VALUES, CLOSE }

    private enum Outcome { SUCCESS, FAILURE, SYSTEM_FAILURE, CACHE_MISS }

    private static final Operation[] OPERATIONS = Operation.values();
    private static final Map<Integer, Instance> INSTANCES = new ConcurrentHashMap<>();
    private static final AtomicInteger LAST_ID = new AtomicInteger();

    static {
        System.setOut(System.err); // Standard output has the results of queries.
    }

    private Bridge() {}

    static byte[] call(int operation, int instanceId, byte[] request) {
        try {
            Instance instance = INSTANCES.get(instanceId);
            Message response = instance == null ? new Message() : instance.response;
            response.position = 0;
            response.writeInt(Outcome.SUCCESS.ordinal());
            if (instance != null) Thread.currentThread().setContextClassLoader(instance.site.definition.loader);
            Message input = new Message(request);
            switch (OPERATIONS[operation]) {
                case DESCRIBE -> new Definition(input).describe(response);
                case RESOLVE -> new CallSite(input).describe(response);
                case OPEN -> response.writeInt(openInstance(input));
                case EVALUATE -> instance.evaluate(input);
                case MERGE -> ((AggregateInstance) instance).merge(input);
                case GET_VALUES -> ((AggregateInstance) instance).getValues(input);
                case CLOSE -> INSTANCES.remove(instanceId).close();
            }
            return response.toByteArray();
        } catch (AggregateInstance.CacheMiss miss) {
            return new Message().writeInt(Outcome.CACHE_MISS.ordinal()).toByteArray();
        } catch (Throwable error) {
            boolean isSystemFailure = OPERATIONS[operation] == Operation.OPEN
                    || error instanceof LinkageError
                    || error instanceof OutOfMemoryError
                    || error instanceof TimeoutException;
            Outcome outcome = isSystemFailure ? Outcome.SYSTEM_FAILURE : Outcome.FAILURE;
            return new Message().writeInt(outcome.ordinal()).writeString(ErrorText.format(error)).toByteArray();
        }
    }

    private static int openInstance(Message request) throws Throwable {
        CallSite site = new CallSite(request);
        int index = request.readInt();
        int parallelism = request.readInt();
        Instance instance = site.definition.isAsync
                ? new AsyncInstance(site)
                : switch (site.definition.kind) {
                    case SCALAR -> new ScalarInstance(site);
                    case TABLE -> new TableInstance(site);
                    case AGGREGATE -> new AggregateInstance(site, parallelism);
                };
        instance.open(index, parallelism);
        int id = LAST_ID.incrementAndGet();
        INSTANCES.put(id, instance);
        return id;
    }
}
