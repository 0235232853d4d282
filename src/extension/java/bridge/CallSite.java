package tailrace.bridge;

import static tailrace.bridge.Reflection.invoke;
import static tailrace.bridge.Reflection.invokeStatic;

import java.lang.invoke.MethodHandle;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/** One call of a function in a query, with the types that Flink infers for it and the methods that serve it. */
final class CallSite {
    static final String INFERENCE = "table.types.inference.TypeInferenceUtil";
    private static final int IS_DETERMINISTIC = 1;
    private static final int HAS_RETRACT = 2;
    private static final int HAS_MERGE = 4;

    final Definition definition;
    final Object function;
    /** These three are {@code DataType}s. The last is null unless the function is an aggregate. */
    final List<Object> argumentTypes;
    final Object resultType;
    final Object accumulatorType;
    /** {@code eval} or {@code accumulate}. See {@link Overloads#bind}. */
    final MethodHandle evaluate;
    /** Each may be null. */
    final MethodHandle retract;
    final MethodHandle merge;

    private final List<Object> actualTypes = new ArrayList<>();
    /** In the row encoding; empty for an argument that is not a literal. */
    private final List<byte[]> literals = new ArrayList<>();

    CallSite(Message request) throws Throwable {
        definition = new Definition(request);
        boolean isGrouped = request.readInt() != 0;
        for (String type : request.readStrings()) {
            // Flink's parser rejects the length of an empty literal.
            String parsable = type.replaceAll("\\b(?:VAR)?(CHAR|BINARY)\\(0\\)", "VAR$1(1)");
            actualTypes.add(invoke(definition.typeFactory, "createDataType", parsable));
            literals.add(request.readBytes(request.readInt()));
        }
        Object context = createContext(isGrouped, actualTypes, null);
        Object result = invokeStatic(INFERENCE, "runTypeInference", definition.inference, context, null);
        argumentTypes = invoke(result, "getExpectedArgumentTypes");
        resultType = invoke(result, "getOutputDataType");
        boolean isAggregate = definition.kind == Definition.Kind.AGGREGATE;
        Map<String, ?> states = invoke(result, "getStateInfos");
        if (isAggregate && states.isEmpty()) throw new Rejection("its type inference declares no accumulator type");
        accumulatorType = isAggregate ? invoke(states.values().iterator().next(), "getDataType") : null;
        function = isSpecialized()
                ? specialize(createContext(isGrouped, argumentTypes, resultType))
                : definition.function;

        List<Class<?>> classes = new ArrayList<>();
        if (definition.isAsync) classes.add(CompletableFuture.class);
        if (isAggregate) classes.add(invoke(accumulatorType, "getConversionClass"));
        for (Object type : argumentTypes) classes.add(invoke(type, "getConversionClass"));
        String methodName = isAggregate ? "accumulate" : "eval";
        evaluate = Overloads.bind(function, methodName, classes);
        if (evaluate == null) throw new Rejection("its class has no public method " + methodName + " for " + classes);
        retract = isAggregate ? Overloads.bind(function, "retract", classes) : null;
        merge = isAggregate ? Overloads.bind(function, "merge", List.of(classes.get(0), Iterable.class)) : null;
    }

    boolean isDeterministic() throws Throwable {
        return invoke(function, "isDeterministic");
    }

    void describe(Message response) throws Throwable {
        StringBuilder identity = new StringBuilder();
        for (Object type : argumentTypes) {
            Object logicalType = invoke(type, "getLogicalType");
            InternalCodecs.create(logicalType); // Rejects a type that is not supported.
            response.writeString(Types.format(logicalType));
            identity.append(Types.format(logicalType)).append(';');
        }
        String resultText = formatResultType();
        identity.append(resultText);
        if (accumulatorType != null) identity.append(Types.formatLayout(invoke(accumulatorType, "getLogicalType")));
        if (isSpecialized()) literals.forEach(literal -> identity.append(Arrays.toString(literal)));
        response.writeString(resultText).writeString(identity.toString());
        response.writeInt((isDeterministic() ? IS_DETERMINISTIC : 0)
                | (retract == null ? 0 : HAS_RETRACT)
                | (merge == null ? 0 : HAS_MERGE));
    }

    /** The engine has a table function as a scalar one that returns an array of rows. */
    private String formatResultType() throws Throwable {
        Object type = invoke(resultType, "getLogicalType");
        InternalCodecs.create(type);
        if (definition.kind != Definition.Kind.TABLE) return Types.format(type);
        String fields = Types.isComposite(type) ? Types.formatFields(type, false) : "`EXPR$0` " + Types.format(type);
        return "ARRAY<ROW<" + fields + "> NOT NULL>";
    }

    private boolean isSpecialized() throws ClassNotFoundException {
        return Reflection.findClass("table.functions.SpecializedFunction").isInstance(definition.function);
    }

    private Object specialize(Object callContext) throws Throwable {
        Object context = Reflection.implement(
                "table.functions.SpecializedFunction$SpecializedContext",
                Map.of(
                        "getCallContext", arguments -> callContext,
                        "getConfiguration", arguments -> definition.configuration,
                        "getBuiltInClassLoader", arguments -> definition.loader));
        return invoke(definition.function, "specialize", context);
    }

    private Object createContext(boolean isGrouped, List<Object> types, Object outputType) throws Throwable {
        return Reflection.implement(
                "table.types.inference.CallContext",
                Map.of(
                        "getName", arguments -> definition.name,
                        "getDataTypeFactory", arguments -> definition.typeFactory,
                        "getFunctionDefinition", arguments -> definition.function,
                        "getArgumentDataTypes", arguments -> types,
                        "getOutputDataType", arguments -> Optional.ofNullable(outputType),
                        "isGroupedAggregation", arguments -> isGrouped,
                        "isArgumentLiteral", arguments -> literals.get((int) arguments[0]).length > 0,
                        "isArgumentNull", arguments -> isNullLiteral((int) arguments[0]),
                        "getArgumentValue", arguments -> getLiteral((int) arguments[0], (Class<?>) arguments[1])));
    }

    private boolean isNullLiteral(int index) {
        return Arrays.equals(literals.get(index), new byte[] {Codec.NULL_TAG});
    }

    private Optional<Object> getLiteral(int index, Class<?> requested) throws Throwable {
        if (literals.get(index).length == 0 || isNullLiteral(index)) return Optional.empty();
        Object type = actualTypes.get(index);
        if (Reflection.<Boolean>invoke(invoke(type, "getLogicalType"), "supportsOutputConversion", requested)) {
            type = invoke(type, "bridgedTo", requested);
        }
        Object value = Codec.forDataType(type, definition.loader).read(new Message(literals.get(index)));
        Class<?> boxed = Reflection.box(requested);
        if (value instanceof Number number && !boxed.isInstance(value)) value = convertNumber(number, boxed);
        return Optional.ofNullable(value).filter(boxed::isInstance);
    }

    private static Object convertNumber(Number number, Class<?> target) {
        if (target == Integer.class) return number.intValue();
        if (target == Long.class) return number.longValue();
        if (target == Double.class) return number.doubleValue();
        return target == BigDecimal.class ? new BigDecimal(number.toString()) : null;
    }
}
