import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;

/** Prints what DatabaseMetaData reports for each JDBC URL, with an empty line after each. */
public class CatalogMetadata {
    private static final String SCHEMA = "default_database";

    private static void printRows(String title, ResultSet rows, String columns) throws SQLException {
        while (rows.next()) {
            StringBuilder line = new StringBuilder(title);
            for (String column : columns.split(" ")) line.append('|').append(rows.getString(column));
            System.out.println(line);
        }
    }

    private static void printMetadata(Connection connection) throws SQLException {
        DatabaseMetaData metadata = connection.getMetaData();
        String catalog = connection.getCatalog();
        System.out.println("session|" + connection.getSchema() + "|" + metadata.getMaxTableNameLength());
        printRows("catalog", metadata.getCatalogs(), "TABLE_CAT");
        printRows("type", metadata.getTypeInfo(), "TYPE_NAME DATA_TYPE");
        printRows("schema", metadata.getSchemas(catalog, "%a%s%"), "TABLE_SCHEM");
        printRows("table", metadata.getTables(catalog, null, "%", new String[] {"TABLE", "VIEW", "MATERIALIZED VIEW"}),
            "TABLE_SCHEM TABLE_NAME TABLE_TYPE REMARKS");
        for (String table : new String[] {"orders", "large\\_orders"})
            printRows("column", metadata.getColumns(catalog, SCHEMA, table, null),
                "TABLE_NAME COLUMN_NAME DATA_TYPE TYPE_NAME COLUMN_SIZE DECIMAL_DIGITS IS_NULLABLE ORDINAL_POSITION REMARKS");
        printRows("key", metadata.getPrimaryKeys(catalog, SCHEMA, "orders"), "COLUMN_NAME KEY_SEQ PK_NAME");
        printRows("index", metadata.getIndexInfo(catalog, SCHEMA, "orders", false, true),
            "INDEX_NAME NON_UNIQUE COLUMN_NAME ORDINAL_POSITION ASC_OR_DESC");
        printRows("identifier", metadata.getBestRowIdentifier(catalog, SCHEMA, "orders", 0, false), "COLUMN_NAME");
        printRows("imported", metadata.getImportedKeys(catalog, SCHEMA, "orders"), "FK_NAME");
        printRows("exported", metadata.getExportedKeys(catalog, SCHEMA, "orders"), "FK_NAME");
        printRows("function", metadata.getFunctions(catalog, SCHEMA, "%"), "FUNCTION_NAME");
        printRows("procedure", metadata.getProcedures(catalog, SCHEMA, "%"), "PROCEDURE_NAME");
        printRows("udt", metadata.getUDTs(catalog, SCHEMA, "%", null), "TYPE_NAME");
        printRows("privilege", metadata.getTablePrivileges(catalog, SCHEMA, "orders"), "TABLE_NAME PRIVILEGE");
        System.out.println("keywords|" + metadata.getSQLKeywords().contains("ilike"));
    }

    public static void main(String[] urls) throws SQLException {
        for (String url : urls) {
            try (Connection connection = DriverManager.getConnection(url)) {
                printMetadata(connection);
            }
            System.out.println();
        }
    }
}
