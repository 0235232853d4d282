package tailrace.bridge;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/** Formats an exception with its causes and the function's own frames, to fit one of the engine's error messages. */
final class ErrorText {
    private static final int MAX_LENGTH = 850;
    private static final int MAX_FRAMES = 16;
    private static final int MAX_CAUSES = 4;
    private static final List<String> BRIDGE_PACKAGES = List.of(
            "tailrace.bridge.", "java.lang.reflect.", "java.lang.invoke.", "jdk.internal.reflect.", "jdk.proxy");

    private ErrorText() {}

    static String format(Throwable error) {
        List<Throwable> chain = Stream.iterate(error, cause -> cause != null, Throwable::getCause)
                .limit(MAX_CAUSES)
                .toList();
        for (int frameCount = MAX_FRAMES; ; frameCount--) {
            String text = format(chain, frameCount);
            if (text.length() <= MAX_LENGTH || frameCount == 2) return text;
        }
    }

    private static String format(List<Throwable> chain, int frameCount) {
        List<String> lines = new ArrayList<>();
        for (Throwable error : chain) {
            boolean isDiagnosis = error instanceof Rejection
                    || error.getClass().getName().equals("org.apache.flink.table.api.ValidationException");
            String summary = isDiagnosis ? String.valueOf(error.getMessage()) : error.toString();
            int maxLength = MAX_LENGTH / 2;
            lines.add((lines.isEmpty() ? "" : "caused by: ")
                    + (summary.length() > maxLength ? summary.substring(0, maxLength) + "..." : summary));
            if (!isDiagnosis) addFrames(lines, error, frameCount);
        }
        return String.join("\n", lines);
    }

    /** The last frame is the function's method, so those in the middle are omitted first. */
    private static void addFrames(List<String> lines, Throwable error, int frameCount) {
        List<String> frames = Arrays.stream(error.getStackTrace())
                .filter(frame -> BRIDGE_PACKAGES.stream().noneMatch(frame.getClassName()::startsWith))
                .map(frame -> "    at " + frame)
                .toList();
        if (frames.size() <= frameCount) {
            lines.addAll(frames);
            return;
        }
        lines.addAll(frames.subList(0, frameCount / 2));
        lines.add("    ...");
        lines.addAll(frames.subList(frames.size() - frameCount / 2, frames.size()));
    }
}
