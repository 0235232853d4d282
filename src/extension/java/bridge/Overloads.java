package tailrace.bridge;

import static tailrace.bridge.Reflection.box;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.List;

/** Selects a method as the Java compiler would for arguments of given classes, which is what Flink's code does. */
final class Overloads {
    private enum Phase { STRICT, BOXING, VARIABLE_ARITY }

    private static final List<Class<?>> WIDENING_ORDER =
            List.of(Byte.class, Short.class, Integer.class, Long.class, Float.class, Double.class);

    private Overloads() {}

    /** Returns a handle of type {@code (Object[])Object}, or null if {@code target} has no such method. */
    static MethodHandle bind(Object target, String name, List<Class<?>> arguments) throws IllegalAccessException {
        for (Phase phase : Phase.values()) {
            Method best = null;
            for (Method method : target.getClass().getMethods()) {
                if (!method.getName().equals(name) || !isApplicable(method, arguments, phase)) continue;
                if (best == null || isMoreSpecific(method, best, arguments.size(), phase)) best = method;
            }
            if (best == null) continue;
            best.setAccessible(true); // It may be inherited from a class that is not public.
            MethodHandle handle = MethodHandles.lookup().unreflect(best).asFixedArity();
            if (!Modifier.isStatic(best.getModifiers())) handle = handle.bindTo(target);
            return handle.withVarargs(phase == Phase.VARIABLE_ARITY)
                    .asType(MethodType.methodType(Object.class, arguments))
                    .asType(MethodType.genericMethodType(arguments.size()))
                    .asSpreader(Object[].class, arguments.size());
        }
        return null;
    }

    private static Class<?> getParameter(Method method, int index, Phase phase) {
        Class<?>[] parameters = method.getParameterTypes();
        boolean isVariable = phase == Phase.VARIABLE_ARITY && index >= parameters.length - 1;
        return isVariable ? parameters[parameters.length - 1].getComponentType() : parameters[index];
    }

    private static boolean isAssignable(Class<?> from, Class<?> to) {
        int rank = WIDENING_ORDER.indexOf(box(from));
        return box(to).isAssignableFrom(box(from))
                || to.isPrimitive() && rank >= 0 && rank < WIDENING_ORDER.indexOf(box(to));
    }

    private static boolean isApplicable(Method method, List<Class<?>> arguments, Phase phase) {
        int count = method.getParameterCount();
        boolean hasArity = phase == Phase.VARIABLE_ARITY
                ? method.isVarArgs() && arguments.size() >= count - 1
                : arguments.size() == count;
        if (!hasArity) return false;
        for (int i = 0; i < arguments.size(); i++) {
            Class<?> parameter = getParameter(method, i, phase);
            if (!isAssignable(arguments.get(i), parameter)) return false;
            if (phase == Phase.STRICT && parameter.isPrimitive() != arguments.get(i).isPrimitive()) return false;
        }
        return true;
    }

    private static boolean isMoreSpecific(Method method, Method other, int argumentCount, Phase phase) {
        for (int i = 0; i < argumentCount; i++) {
            if (!isAssignable(getParameter(method, i, phase), getParameter(other, i, phase))) return false;
        }
        return true;
    }
}
