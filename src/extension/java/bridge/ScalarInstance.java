package tailrace.bridge;

/** A {@code ScalarFunction}. */
final class ScalarInstance extends Instance {
    ScalarInstance(CallSite site) throws Throwable {
        super(site);
    }

    @Override
    void evaluate(Message request) throws Throwable {
        for (int count = request.readInt(); count > 0; count--) {
            result.write(response, (Object) site.evaluate.invokeExact(readArguments(request, 0)));
        }
    }
}
