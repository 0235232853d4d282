package example;

import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.util.*;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.flink.table.annotation.*;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.dataview.ListView;
import org.apache.flink.table.api.dataview.MapView;
import org.apache.flink.table.catalog.DataTypeFactory;
import org.apache.flink.table.functions.*;
import org.apache.flink.table.types.inference.InputTypeStrategies;
import org.apache.flink.table.types.inference.TypeInference;
import org.apache.flink.types.Row;
import org.apache.flink.types.bitmap.Bitmap;
import org.apache.flink.types.variant.Variant;

/** The functions of test_java_functions.py. */
public class Functions {
    public static class Overloaded extends ScalarFunction {
        public String eval(int value) { return "int " + value; }
        public String eval(Double value) { return "double " + value; }
        public String eval(String first, Integer... others) { return first + Arrays.toString(others); }
        public byte[] eval(byte[] bytes, boolean flag, short small, Float real) {
            return new byte[] {bytes[0], (byte) (flag ? small : 0), real.byteValue()};
        }
    }

    public static class Inspect extends ScalarFunction {
        public String eval(@DataTypeHint(inputGroup = InputGroup.ANY) Object value) {
            if (value == null) return "null";
            return value.getClass().getSimpleName() + " " + (value instanceof Object[] array ? Arrays.deepToString(array) : value);
        }
    }

    public static class Shift extends ScalarFunction {
        public @DataTypeHint("DECIMAL(30, 2)") BigDecimal eval(@DataTypeHint("DECIMAL(30, 3)") BigDecimal value) {
            return value.negate().movePointRight(1);
        }
        public LocalDateTime eval(LocalDateTime time) { return time.minusNanos(2); }
        public @DataTypeHint("TIMESTAMP_LTZ(3)") Instant eval(@DataTypeHint("TIMESTAMP_LTZ(3)") Instant time) {
            return time.plusMillis(1);
        }
        public java.sql.Date eval(LocalDate date) { return java.sql.Date.valueOf(date.plusDays(1)); }
    }

    public static class Index extends ScalarFunction {
        public Map<String, List<Integer>> eval(String[] words, int[] offsets) {
            Map<String, List<Integer>> index = new TreeMap<>();
            for (int i = 0; i < words.length; i++) index.computeIfAbsent(words[i], word -> new ArrayList<>()).add(offsets[i]);
            return index;
        }
    }

    public static class Unwrap extends ScalarFunction {
        public Variant eval(Variant object) { return object.getField("a"); }
        public Bitmap eval(Bitmap bitmap) {
            bitmap.remove(1);
            return bitmap;
        }
    }

    public static class Person {
        public String name;
        public int age;
    }

    public static class MakePerson extends ScalarFunction {
        public Person eval(String name, Integer age) {
            Person person = new Person();
            person.name = name;
            person.age = age;
            return person;
        }
    }

    public static class Greet extends ScalarFunction {
        public @DataTypeHint("ROW<greeting STRING, is_adult BOOLEAN>") Row eval(Person person) {
            return Row.of("hello " + person.name, person.age >= 18);
        }
    }

    /** The second argument selects the result type. */
    public static class Parse extends ScalarFunction {
        public Object eval(String text, String type) { return type.equals("INT") ? (Object) Integer.valueOf(text) : text; }

        @Override
        public TypeInference getTypeInference(DataTypeFactory factory) {
            return TypeInference.newBuilder()
                    .inputTypeStrategy(InputTypeStrategies.explicitSequence(DataTypes.STRING(), DataTypes.STRING()))
                    .outputTypeStrategy(call -> call.getArgumentValue(1, String.class).map(factory::createDataType))
                    .build();
        }
    }

    public static class Named extends ScalarFunction {
        public String eval(
                @ArgumentHint(name = "word") String word,
                @ArgumentHint(name = "suffix", isOptional = true) String suffix,
                @ArgumentHint(name = "times", isOptional = true) Integer times) {
            return word + "," + suffix + "," + times;
        }
    }

    /** Prefixes a job parameter, and appends a line to a file when it is closed. */
    public static class Configured extends ScalarFunction {
        private String prefix;
        private String logPath;

        @Override
        public void open(FunctionContext context) {
            prefix = context.getJobParameter("prefix", "none");
            logPath = context.getJobParameter("log", null);
            context.getMetricGroup().counter("calls").inc();
            System.out.println("opened");
        }

        public String eval(String text) { return prefix + text; }

        @Override
        public void close() throws Exception {
            if (logPath != null) Files.writeString(Path.of(logPath), "closed\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
        }
    }

    public static class Sequence extends ScalarFunction {
        private int count;

        public int eval() { return ++count; }

        @Override
        public boolean isDeterministic() { return false; }
    }

    public static class Failing extends ScalarFunction {
        public Integer eval(String text) {
            try {
                return Integer.parseInt(text);
            } catch (NumberFormatException error) {
                throw new IllegalStateException("not a quantity", error);
            }
        }
    }

    /** Its first call fails, and the others complete in reverse order. */
    public static class Delayed extends AsyncScalarFunction {
        private final AtomicInteger calls = new AtomicInteger();

        public void eval(CompletableFuture<Integer> result, Integer value) {
            if (calls.getAndIncrement() == 0) result.completeExceptionally(new Exception("unavailable"));
            else result.completeOnTimeout(value * 2, 30 - 10 * value, java.util.concurrent.TimeUnit.MILLISECONDS);
        }
    }

    public static class DelayedRange extends AsyncTableFunction<Integer> {
        public void eval(CompletableFuture<Collection<Integer>> result, Integer count) {
            result.completeAsync(() -> java.util.stream.IntStream.range(0, count).boxed().toList());
        }
    }

    @FunctionHint(output = @DataTypeHint("ROW<word STRING, size INT>"))
    public static class Words extends TableFunction<Row> {
        public void eval(String text) {
            for (String word : text.split(" ")) {
                if (!word.isEmpty()) collect(word.equals("null") ? null : Row.of(word, word.length()));
            }
        }
    }

    public static class Each extends TableFunction<Long> {
        public void eval(Long... values) {
            for (Long value : values) collect(value);
        }
    }

    public static class WeightedAverage extends AggregateFunction<Long, WeightedAverage.Totals> {
        public static class Totals {
            public long sum;
            public int weight;
        }

        @Override
        public Totals createAccumulator() { return new Totals(); }

        @Override
        public Long getValue(Totals totals) { return totals.weight == 0 ? null : totals.sum / totals.weight; }

        public void accumulate(Totals totals, Long value, Integer weight) {
            totals.sum += value * weight;
            totals.weight += weight;
        }

        public void retract(Totals totals, Long value, Integer weight) { accumulate(totals, value, -weight); }

        public void merge(Totals totals, Iterable<Totals> others) {
            for (Totals other : others) {
                totals.sum += other.sum;
                totals.weight += other.weight;
            }
        }
    }

    /** The number of distinct values, and the sum of all. */
    public static class Summary extends AggregateFunction<String, Summary.Views> {
        public static class Views {
            public MapView<Long, Integer> counts = new MapView<>();
            public ListView<Long> values = new ListView<>();
        }

        @Override
        public Views createAccumulator() { return new Views(); }

        @Override
        public String getValue(Views views) {
            try {
                long distinctCount = 0, sum = 0;
                for (Long key : views.counts.keys()) distinctCount++;
                for (Long value : views.values.get()) sum += value;
                return distinctCount + "/" + sum;
            } catch (Exception error) {
                throw new IllegalStateException(error);
            }
        }

        public void accumulate(Views views, Long value) throws Exception {
            views.counts.put(value, views.counts.contains(value) ? views.counts.get(value) + 1 : 1);
            views.values.add(value);
        }

        public void merge(Views views, Iterable<Views> others) throws Exception {
            for (Views other : others) {
                for (Long value : other.values.get()) accumulate(views, value);
            }
        }
    }

    /** Its accumulator is stored by Kryo. */
    @FunctionHint(accumulator = @DataTypeHint(value = "RAW", bridgedTo = TreeSet.class))
    public static class Sorted extends AggregateFunction<String, TreeSet<String>> {
        @Override
        public TreeSet<String> createAccumulator() { return new TreeSet<>(); }

        @Override
        public String getValue(TreeSet<String> words) { return words.toString(); }

        public void accumulate(TreeSet<String> words, String word) { words.add(word); }
    }

    public static class Top extends TableAggregateFunction<Integer, int[]> {
        @Override
        public int[] createAccumulator() { return new int[1]; }

        public void accumulate(int[] top, Integer value) {}

        public void emitValue(int[] top, org.apache.flink.util.Collector<Integer> output) {}
    }
}
