package tailrace.bridge;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Constructor;
import java.lang.reflect.Executable;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Map;

/** Calls into Flink. A class name is relative to {@code org.apache.flink}. */
@SuppressWarnings("unchecked")
final class Reflection {
    interface Implementation {
        Object invoke(Object[] arguments) throws Throwable;
    }

    private Reflection() {}

    static Class<?> findClass(String name) throws ClassNotFoundException {
        return Class.forName("org.apache.flink." + name);
    }

    static <T> T invoke(Object target, String name, Object... arguments) throws Throwable {
        return invoke(target.getClass(), target, name, arguments);
    }

    static <T> T invokeStatic(String className, String name, Object... arguments) throws Throwable {
        return invoke(findClass(className), null, name, arguments);
    }

    static Object construct(String className, Object... arguments) throws Throwable {
        for (Constructor<?> constructor : findClass(className).getDeclaredConstructors()) {
            if (accepts(constructor, arguments)) {
                constructor.setAccessible(true);
                return constructor.newInstance(arguments);
            }
        }
        throw new NoSuchMethodException(className + ".<init>");
    }

    static Object getConstant(String className, String name) throws ReflectiveOperationException {
        return findClass(className).getField(name).get(null);
    }

    /** For a call per value. Every reference type in the handle's signature is {@code Object}. */
    static MethodHandle findHandle(String className, String name, Class<?>... parameters) {
        try {
            Class<?> owner = findClass(className);
            MethodHandle handle = name.equals("<init>")
                    ? MethodHandles.publicLookup().unreflectConstructor(owner.getConstructor(parameters))
                    : MethodHandles.publicLookup().unreflect(owner.getMethod(name, parameters));
            return handle.asFixedArity().asType(handle.type().erase());
        } catch (ReflectiveOperationException error) {
            throw new LinkageError("Flink's jars lack " + className + "." + name, error);
        }
    }

    /** An object of the interface. A method that is neither in {@code methods} nor a default one throws. */
    static Object implement(String interfaceName, Map<String, Implementation> methods) throws ClassNotFoundException {
        Class<?> type = findClass(interfaceName);
        InvocationHandler handler = (proxy, method, arguments) -> {
            Implementation implementation = methods.get(method.getName());
            if (implementation != null) return implementation.invoke(arguments);
            if (method.isDefault()) return InvocationHandler.invokeDefault(proxy, method, arguments);
            if (method.getDeclaringClass() == Object.class) return method.invoke(type, arguments);
            String name = type.getSimpleName() + "." + method.getName();
            throw new UnsupportedOperationException(name + " is not supported");
        };
        return Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, handler);
    }

    static Class<?> box(Class<?> type) {
        return MethodType.methodType(type).wrap().returnType();
    }

    private static <T> T invoke(Class<?> owner, Object target, String name, Object[] arguments) throws Throwable {
        for (Method method : owner.getMethods()) {
            if (!method.getName().equals(name) || !accepts(method, arguments)) continue;
            method.setAccessible(true); // Its class may not be public.
            try {
                return (T) method.invoke(target, arguments);
            } catch (InvocationTargetException error) {
                throw error.getCause();
            }
        }
        throw new NoSuchMethodException(owner.getName() + "." + name);
    }

    private static boolean accepts(Executable executable, Object[] arguments) {
        Class<?>[] parameters = executable.getParameterTypes();
        if (parameters.length != arguments.length) return false;
        for (int i = 0; i < arguments.length; i++) {
            if (arguments[i] != null && !box(parameters[i]).isInstance(arguments[i])) return false;
        }
        return true;
    }
}
