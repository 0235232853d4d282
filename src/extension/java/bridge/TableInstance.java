package tailrace.bridge;

import java.util.Map;

/** A {@code TableFunction}. */
final class TableInstance extends Instance {
    private final RowListWriter rows = new RowListWriter(this);

    TableInstance(CallSite site) throws Throwable {
        super(site);
        Reflection.Implementation collect = arguments -> {
            rows.add(arguments[0]);
            return null;
        };
        Object collector = Reflection.implement("util.Collector", Map.of("collect", collect));
        Reflection.invoke(site.function, "setCollector", collector);
    }

    @Override
    void evaluate(Message request) throws Throwable {
        for (int count = request.readInt(); count > 0; count--) {
            rows.begin();
            try {
                Object ignored = site.evaluate.invokeExact(readArguments(request, 0));
            } finally {
                rows.end();
            }
        }
    }

    @Override
    void close() throws Throwable {
        try {
            Reflection.invoke(site.function, "finish");
        } finally {
            super.close();
        }
    }
}
