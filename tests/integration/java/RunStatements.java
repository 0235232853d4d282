import java.sql.*;
import java.util.*;

/** Takes a JDBC URL and statements, and prints each row of their results with "|" between its values. */
public class RunStatements {
    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection(arguments[0])) {
            for (String sql : Arrays.copyOfRange(arguments, 1, arguments.length)) {
                PreparedStatement statement = connection.prepareStatement(sql);
                if (!statement.execute()) continue;
                ResultSet rows = statement.getResultSet();
                while (rows.next()) {
                    StringJoiner line = new StringJoiner("|");
                    for (int column = 1; column <= rows.getMetaData().getColumnCount(); column++)
                        line.add(rows.getString(column));
                    System.out.println(line);
                }
            }
        }
    }
}
