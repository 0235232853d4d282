package bench;

import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.annotation.FunctionHint;
import org.apache.flink.table.api.dataview.MapView;
import org.apache.flink.table.functions.AggregateFunction;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.flink.table.functions.TableFunction;
import org.apache.flink.types.Row;

/** The functions of compare.py. They are cheap, so that the cost of calling them dominates. */
public class Functions {
    public static class Mask extends ScalarFunction {
        public String eval(String text, Integer length) {
            return text.substring(0, length) + "***";
        }
    }

    @FunctionHint(output = @DataTypeHint("ROW<word STRING, size INT>"))
    public static class Words extends TableFunction<Row> {
        public void eval(String text) {
            for (String word : text.split(" ")) collect(Row.of(word, word.length()));
        }
    }

    public static class Average extends AggregateFunction<Long, Average.Totals> {
        public static class Totals {
            public long sum;
            public long count;
        }

        @Override
        public Totals createAccumulator() {
            return new Totals();
        }

        @Override
        public Long getValue(Totals totals) {
            return totals.count == 0 ? null : totals.sum / totals.count;
        }

        public void accumulate(Totals totals, Long value) {
            totals.sum += value;
            totals.count++;
        }
    }

    public static class DistinctCount extends AggregateFunction<Long, DistinctCount.Seen> {
        public static class Seen {
            public MapView<Long, Boolean> values = new MapView<>();
            public long count;
        }

        @Override
        public Seen createAccumulator() {
            return new Seen();
        }

        @Override
        public Long getValue(Seen seen) {
            return seen.count;
        }

        public void accumulate(Seen seen, Long value) throws Exception {
            if (seen.values.contains(value)) return;
            seen.values.put(value, true);
            seen.count++;
        }
    }
}
