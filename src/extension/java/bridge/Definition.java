package tailrace.bridge;

import static tailrace.bridge.Reflection.invoke;
import static tailrace.bridge.Reflection.invokeStatic;

import java.io.File;
import java.io.IOException;
import java.lang.ref.SoftReference;
import java.net.URL;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.zip.ZipFile;

/** A new object of a function's class, with Flink's type inference for it. */
final class Definition {
    enum Kind { SCALAR, TABLE, AGGREGATE } // As tr_user_kind.

    /** By the paths and modification times of their jars. */
    private static final Map<String, SoftReference<ClassLoader>> LOADERS = new HashMap<>();

    final String name;
    final Map<String, String> settings = new HashMap<>();
    final Object configuration;
    final ClassLoader loader;
    final Object typeFactory;
    final Object function;
    final Object inference;
    final Kind kind;
    final boolean isAsync;

    /** Also makes {@code loader} the thread's context class loader. */
    Definition(Message request) throws Throwable {
        checkFlinkVersion();
        name = request.readString(request.readInt());
        String className = request.readString(request.readInt());
        List<String> jars = request.readStrings();
        List<String> unreadableJars = request.readStrings();
        List<String> pairs = request.readStrings();
        for (int i = 0; i < pairs.size(); i += 2) settings.put(pairs.get(i), pairs.get(i + 1));
        configuration = invokeStatic("configuration.Configuration", "fromMap", settings);
        loader = getLoader(jars, configuration);
        Thread.currentThread().setContextClassLoader(loader);
        Class<?> functionClass = loadClass(className, jars, unreadableJars);
        function = invokeStatic("table.functions.UserDefinedFunctionHelper", "instantiateFunction", functionClass);
        String flinkKind = invoke(function, "getKind").toString();
        isAsync = flinkKind.startsWith("ASYNC_");
        kind = switch (flinkKind) {
            case "SCALAR", "ASYNC_SCALAR" -> Kind.SCALAR;
            case "TABLE", "ASYNC_TABLE" -> Kind.TABLE;
            case "AGGREGATE" -> Kind.AGGREGATE;
            default -> throw new Rejection("functions of the kind " + flinkKind + " are not supported");
        };
        typeFactory = Reflection.construct("table.catalog.DataTypeFactoryImpl", loader, configuration, null);
        inference = invoke(function, "getTypeInference", typeFactory);
    }

    void describe(Message response) throws Throwable {
        response.writeInt(kind.ordinal());
        response.writeString(invokeStatic(CallSite.INFERENCE, "generateSignature", inference, name, function));
        List<?> parameters = Reflection.<Optional<List<?>>>invoke(inference, "getStaticArguments").orElse(List.of());
        response.writeInt(parameters.size());
        for (Object parameter : parameters) {
            response.writeString(invoke(parameter, "getName"));
            response.writeInt(Reflection.<Boolean>invoke(parameter, "isOptional") ? 1 : 0);
        }
    }

    private static void checkFlinkVersion() {
        try {
            Reflection.findClass("table.types.inference.TypeInferenceUtil$StateInfo");
            Reflection.findClass("table.data.conversion.DataStructureConverters");
        } catch (ClassNotFoundException error) {
            throw new Rejection("it needs the jars of Flink 2.1 or later, and those found lack " + error.getMessage());
        }
    }

    /** A class loader skips a jar that is truncated or corrupt. */
    private static List<String> describeInvalidJars(List<String> jars) {
        List<String> descriptions = new ArrayList<>();
        for (String jar : jars) {
            try {
                if (new File(jar).isFile()) new ZipFile(jar).close();
            } catch (IOException error) {
                descriptions.add(jar + " (" + error.getMessage() + ")");
            }
        }
        return descriptions;
    }

    private Class<?> loadClass(String className, List<String> jars, List<String> missingJars) {
        try {
            return Class.forName(className, true, loader);
        } catch (ClassNotFoundException error) {
            List<String> unreadableJars = new ArrayList<>(missingJars);
            unreadableJars.addAll(describeInvalidJars(jars));
            throw new Rejection("no jar has the class '" + className + "'; "
                    + (unreadableJars.isEmpty()
                            ? "name its jar with ADD JAR, USING JAR or 'pipeline.jars'"
                            : "these jars cannot be read: " + String.join(", ", unreadableJars)));
        }
    }

    private static synchronized ClassLoader getLoader(List<String> jars, Object configuration) throws Throwable {
        boolean isParentFirst = "parent-first"
                .equals(invoke(configuration, "getString", "classloader.resolve-order", "child-first"));
        StringBuilder key = new StringBuilder().append(isParentFirst);
        List<URL> urls = new ArrayList<>();
        for (String jar : jars) {
            File file = new File(jar).getAbsoluteFile();
            urls.add(file.toURI().toURL());
            key.append('\0').append(file).append('\0').append(file.lastModified());
        }
        LOADERS.values().removeIf(reference -> reference.refersTo(null));
        ClassLoader loader = LOADERS.getOrDefault(key.toString(), new SoftReference<>(null)).get();
        if (loader != null) return loader;
        String[] parentFirstPrefixes = isParentFirst
                ? new String[] {""}
                : invokeStatic("configuration.CoreOptions", "getParentFirstLoaderPatterns", configuration);
        Consumer<Throwable> errorHandler = error -> {}; // The loader also throws the error.
        loader = (ClassLoader) Reflection.construct(
                "util.ChildFirstClassLoader",
                urls.toArray(new URL[0]),
                ClassLoader.getSystemClassLoader(),
                parentFirstPrefixes,
                errorHandler);
        LOADERS.put(key.toString(), new SoftReference<>(loader));
        return loader;
    }
}
