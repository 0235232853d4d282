package tailrace.bridge;

import static tailrace.bridge.Reflection.invoke;
import static tailrace.bridge.Reflection.invokeStatic;

import java.util.List;
import java.util.Optional;
import java.util.StringJoiner;

/** Inspects Flink's {@code LogicalType}s, and formats them for the engine. */
final class Types {
    private Types() {}

    static String getRoot(Object type) throws Throwable {
        return invoke(type, "getTypeRoot").toString();
    }

    static List<Object> getChildren(Object type) throws Throwable {
        return invoke(type, "getChildren");
    }

    static boolean isComposite(Object type) throws Throwable {
        return getRoot(type).equals("ROW") || getRoot(type).equals("STRUCTURED_TYPE");
    }

    static int getPrecision(Object type) throws Throwable {
        return invoke(type, "getPrecision");
    }

    /** The type of an argument or a result, in SQL. */
    static String format(Object type) throws Throwable {
        return format(type, false);
    }

    /** Identifies the layout of a stored accumulator, so it omits the names of the classes that have fields. */
    static String formatLayout(Object type) throws Throwable {
        return format(type, true);
    }

    static String formatFields(Object type, boolean isLayout) throws Throwable {
        List<String> names = invokeStatic("table.types.logical.utils.LogicalTypeChecks", "getFieldNames", type);
        List<Object> children = getChildren(type);
        StringJoiner fields = new StringJoiner(", ");
        for (int i = 0; i < children.size(); i++) {
            fields.add("`" + names.get(i).replace("`", "``") + "` " + format(children.get(i), isLayout));
        }
        return fields.toString();
    }

    private static String format(Object type, boolean isLayout) throws Throwable {
        String root = getRoot(type);
        String suffix = Reflection.<Boolean>invoke(type, "isNullable") ? "" : " NOT NULL";
        if (isComposite(type)) {
            Optional<Class<?>> implementation =
                    isLayout || root.equals("ROW") ? Optional.empty() : invoke(type, "getImplementationClass");
            String prefix = implementation.map(found -> "STRUCTURED<'" + found.getName() + "', ").orElse("ROW<");
            return prefix + formatFields(type, isLayout) + ">" + suffix;
        }
        if (root.equals("RAW")) {
            String name = Reflection.<Class<?>>invoke(type, "getOriginatingClass").getName();
            if (isLayout) return "RAW(" + name + ")";
            throw new Rejection("RAW('" + name + "') is supported only in an accumulator; declare a SQL type");
        }
        StringJoiner children = new StringJoiner(", ", root + "<", ">" + suffix);
        for (Object child : getChildren(type)) children.add(format(child, isLayout));
        return getChildren(type).isEmpty() ? invoke(type, "asSerializableString") : children.toString();
    }
}
