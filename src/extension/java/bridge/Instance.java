package tailrace.bridge;

import static tailrace.bridge.Reflection.invoke;
import static tailrace.bridge.Reflection.invokeStatic;

import java.util.Map;
import java.util.Set;

/** An open function for one call site and one of the engine's threads. */
abstract class Instance {
    private static final int KEY_GROUP_COUNT = 1024;

    final CallSite site;
    final Codec result;
    /** Reused, so that its capacity carries over between batches. */
    final Message response = new Message();

    private final Codec[] parameters;

    Instance(CallSite site) throws Throwable {
        this.site = site;
        result = Codec.forDataType(site.resultType, site.definition.loader);
        parameters = new Codec[site.argumentTypes.size()];
        for (int i = 0; i < parameters.length; i++) {
            parameters[i] = Codec.forDataType(site.argumentTypes.get(i), site.definition.loader);
        }
    }

    final void open(int index, int parallelism) throws Throwable {
        Definition definition = site.definition;
        Object option = Reflection.getConstant("configuration.PipelineOptions", "GLOBAL_JOB_PARAMETERS");
        Map<String, String> jobParameters = invoke(definition.configuration, "get", option, Map.of());
        Object metrics = invokeStatic("metrics.groups.UnregisteredMetricsGroup", "createOperatorMetricGroup");
        Object task = Reflection.construct(
                "api.common.TaskInfoImpl", definition.name, KEY_GROUP_COUNT, index, parallelism, 0);
        Object runtime = Reflection.implement(
                "api.common.functions.RuntimeContext",
                Map.of(
                        "getGlobalJobParameters", arguments -> jobParameters,
                        "getMetricGroup", arguments -> metrics,
                        "getTaskInfo", arguments -> task,
                        "getUserCodeClassLoader", arguments -> definition.loader,
                        "getExternalResourceInfos", arguments -> Set.of()));
        invoke(site.function, "open", Reflection.construct("table.functions.FunctionContext", runtime));
    }

    void close() throws Throwable {
        invoke(site.function, "close");
    }

    /** Reads one row into an array whose first {@code offset} elements the caller sets. */
    final Object[] readArguments(Message input, int offset) throws Throwable {
        Object[] arguments = new Object[offset + parameters.length];
        for (int i = 0; i < parameters.length; i++) arguments[offset + i] = parameters[i].read(input);
        return arguments;
    }

    /** Appends to {@code response}. */
    abstract void evaluate(Message request) throws Throwable;
}
