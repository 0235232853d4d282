/**
 * The Java side of functions in Java. The engine calls {@link tailrace.bridge.Bridge#call} with a batch of rows, and
 * the bridge calls the user's function for each. {@code ../jvm.h} defines the messages.
 *
 * <p>Flink's classes are reached by reflection, so that the build needs no Flink and the user's own release serves.
 */
package tailrace.bridge;
