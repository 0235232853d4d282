package tailrace.bridge;

import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Collection;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** An {@code AsyncScalarFunction} or {@code AsyncTableFunction}. The calls for one batch overlap. */
final class AsyncInstance extends Instance {
    private record PendingCall(Object[] arguments, long deadlineNanos) {}

    /** Null for a scalar function. */
    private final RowListWriter rows;
    private final int maxConcurrency;
    private final int maxRetries;
    private final Duration timeout;
    private final Duration retryDelay;

    AsyncInstance(CallSite site) throws Throwable {
        super(site);
        boolean isTable = site.definition.kind == Definition.Kind.TABLE;
        rows = isTable ? new RowListWriter(this) : null;
        maxConcurrency = getOption("MAX_CONCURRENT_OPERATIONS");
        timeout = getOption("TIMEOUT");
        retryDelay = getOption("RETRY_DELAY");
        boolean retries = getOption("RETRY_STRATEGY").toString().equals("FIXED_DELAY");
        maxRetries = retries ? this.<Integer>getOption(isTable ? "MAX_RETRIES" : "MAX_ATTEMPTS") : 0;
    }

    @Override
    void evaluate(Message request) throws Throwable {
        Queue<PendingCall> pending = new ArrayDeque<>();
        for (int count = request.readInt(); count > 0; count--) {
            if (pending.size() == maxConcurrency) writeResult(pending.remove());
            PendingCall call = new PendingCall(readArguments(request, 1), System.nanoTime() + timeout.toNanos());
            startAttempt(call);
            pending.add(call);
        }
        while (!pending.isEmpty()) writeResult(pending.remove());
    }

    private <T> T getOption(String suffix) throws Throwable {
        String name = "TABLE_EXEC_ASYNC_" + site.definition.kind + "_" + suffix;
        Object option = Reflection.getConstant("table.api.config.ExecutionConfigOptions", name);
        return Reflection.invoke(site.definition.configuration, "get", option);
    }

    private void startAttempt(PendingCall call) throws Throwable {
        CompletableFuture<Object> future = new CompletableFuture<>();
        call.arguments[0] = future;
        try {
            Object ignored = site.evaluate.invokeExact(call.arguments);
        } catch (Exception error) {
            future.completeExceptionally(error);
        }
    }

    private Object awaitResult(PendingCall call) throws Throwable {
        for (int retry = 0; ; retry++) {
            try {
                CompletableFuture<?> future = (CompletableFuture<?>) call.arguments[0];
                return future.get(call.deadlineNanos - System.nanoTime(), TimeUnit.NANOSECONDS);
            } catch (TimeoutException error) {
                throw new TimeoutException("its future was not completed within " + timeout.toMillis() + " ms");
            } catch (ExecutionException error) {
                if (retry == maxRetries) throw error.getCause();
                Thread.sleep(retryDelay.toMillis());
                startAttempt(call);
            }
        }
    }

    private void writeResult(PendingCall call) throws Throwable {
        Object value = awaitResult(call);
        if (rows == null) {
            result.write(response, value);
            return;
        }
        rows.begin();
        if (value != null) {
            for (Object row : (Collection<?>) value) rows.add(row);
        }
        rows.end();
    }
}
