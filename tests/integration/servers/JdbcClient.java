import java.math.BigDecimal;
import java.sql.*;
import java.time.*;
import java.util.*;
import java.util.concurrent.*;
import org.postgresql.PGConnection;

/** Uses the server through pgjdbc, and prints one line for each step. It takes the URL and the DDL of `ticks`. */
public class JdbcClient {
    static void printRows(String step, ResultSet rows, int maxRowCount) throws SQLException {
        List<String> values = new ArrayList<>();
        for (int count = 0; count < maxRowCount && rows.next(); count++)
            for (int column = 1; column <= rows.getMetaData().getColumnCount(); column++) {
                Object value = rows.getObject(column);
                if (value instanceof Array array) value = Arrays.toString((Object[]) array.getArray());
                values.add(value instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : String.valueOf(value));
            }
        System.out.println(step + ": " + String.join("|", values));
    }

    static void insertAndSelect(Connection connection) throws SQLException {
        PreparedStatement insert = connection.prepareStatement("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
        for (int id = 1; id <= 2; id++) {
            insert.setInt(1, id);
            insert.setString(2, id == 1 ? null : "it's");
            insert.setBigDecimal(3, new BigDecimal("-10000.05"));
            insert.setDate(4, java.sql.Date.valueOf("2026-03-01"));
            insert.setTimestamp(5, Timestamp.valueOf("2026-03-01 10:00:00.5"));
            insert.setObject(6, OffsetDateTime.parse("2026-03-01T00:00:00Z"));
            insert.setBytes(7, new byte[] {0, -1});
            insert.setArray(8, connection.createArrayOf("int4", new Integer[] {id, null}));
            insert.addBatch();
        }
        System.out.println("batch: " + Arrays.toString(insert.executeBatch()));

        // After five executions the driver names the statement, and asks for binary results.
        PreparedStatement select = connection.prepareStatement("SELECT * FROM events WHERE id = ? AND created < ? LIMIT ?");
        for (int count = 1; count <= 7; count++) {
            select.setLong(1, 2);
            select.setTimestamp(2, Timestamp.valueOf("2026-03-01 10:00:01"));
            select.setInt(3, 5);
            ResultSet rows = select.executeQuery();
            if (count == 1 || count == 7) printRows("select " + count, rows, 5);
        }
    }

    static void selectFromChangedView(Connection connection) throws SQLException {
        connection.createStatement().execute("CREATE VIEW v AS SELECT 1 AS a");
        PreparedStatement select = connection.prepareStatement("SELECT * FROM v");
        for (int count = 0; count < 7; count++) select.executeQuery();
        connection.createStatement().execute("ALTER VIEW v AS SELECT 'text' AS a, 2.5 AS b");
        printRows("changed view", select.executeQuery(), 1);
    }

    static void cancelQuery(PGConnection connection) {
        try {
            connection.cancelQuery();
        } catch (SQLException error) {
            throw new IllegalStateException(error);
        }
    }

    static void subscribe(Connection connection, String unboundedTable) throws SQLException {
        Statement statement = connection.createStatement();
        statement.execute(unboundedTable);
        // A request that overtakes the query has no effect, so it is repeated.
        PGConnection cancellable = connection.unwrap(PGConnection.class);
        ScheduledExecutorService canceller = Executors.newSingleThreadScheduledExecutor();
        canceller.scheduleWithFixedDelay(() -> cancelQuery(cancellable), 100, 100, TimeUnit.MILLISECONDS);
        try {
            statement.executeQuery("SUBSCRIBE SELECT n FROM ticks");
        } catch (SQLException error) {
            System.out.println("cancelled: " + error.getSQLState());
        }
        canceller.close();

        connection.setAutoCommit(false);
        statement = connection.createStatement();
        statement.setFetchSize(1);
        printRows("subscription", statement.executeQuery("SUBSCRIBE SELECT n FROM ticks"), 2);
        connection.rollback(connection.setSavepoint());
        connection.commit();
    }

    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection(arguments[0])) {
            System.out.println("valid: " + connection.isValid(0) + " " + connection.getTransactionIsolation());
            insertAndSelect(connection);
            selectFromChangedView(connection);
            subscribe(connection, arguments[1]);
        }
    }
}
