import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;

/** Uses Flink's JDBC driver on the URL in its argument, and prints one line for each observation. */
public class GatewayJdbc {
    static void printRows(String label, ResultSet rows, int maxRowCount) throws SQLException {
        for (int i = 0; i < maxRowCount && rows.next(); i++) {
            List<Object> values = new ArrayList<>();
            for (int column = 1; column <= rows.getMetaData().getColumnCount(); column++) {
                Object value = rows.getObject(column);
                values.add(value instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : value);
            }
            System.out.println(label + " " + values);
        }
    }

    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection(arguments[0], "analyst", "unused");
                Statement statement = connection.createStatement()) {
            connection.setClientInfo("table.local-time-zone", "Asia/Tokyo");
            System.out.println("namespace " + connection.getCatalog() + "." + connection.getSchema());
            printRows("schemas", connection.getMetaData().getSchemas(), 100);
            printRows("types", statement.executeQuery(arguments[1]), 100);

            // The driver never closes the operation of a definition.
            for (int i = 0; i < 3; i++) statement.execute("CREATE TEMPORARY VIEW v" + i + " AS SELECT " + i + " AS n");
            printRows("view", statement.executeQuery("SELECT n FROM v2"), 100);

            statement.execute(arguments[2]);
            printRows("stream", statement.executeQuery("SELECT n FROM numbers"), 3);
            statement.cancel();
            try {
                statement.executeQuery("SELECT * FROM missing");
            } catch (RuntimeException error) {
                System.out.println("error " + error.getCause().getMessage().lines().findFirst().orElseThrow());
            }
        }
    }
}
