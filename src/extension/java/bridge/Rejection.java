package tailrace.bridge;

/** An error that the bridge has detected itself. Its message is reported without a class name. */
final class Rejection extends RuntimeException {
    private static final long serialVersionUID = 1;

    Rejection(String message) {
        super(message);
    }
}
