import java.sql.Connection;
import java.sql.DatabaseMetaData;
import java.sql.Date;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Timestamp;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.util.StringJoiner;

/** Prints what JDBC gives, for test_jdbc.py. Takes a URL, and then "metadata" or a query. */
public final class Jdbc {
    private Jdbc() {}

    public static void main(String[] arguments) throws SQLException {
        try (Connection connection = DriverManager.getConnection(arguments[0])) {
            connection.setReadOnly(true);
            connection.setTransactionIsolation(Connection.TRANSACTION_READ_UNCOMMITTED);
            if (arguments[1].equals("metadata")) {
                describe(connection.getMetaData());
            } else {
                ask(connection, arguments[1]);
            }
        }
    }

    /** From its fifth run, the driver names the statement and asks for binary results. */
    private static void ask(Connection connection, String sql) throws SQLException {
        connection.setAutoCommit(false);
        try (PreparedStatement statement = connection.prepareStatement(sql)) {
            statement.setFetchSize(10);
            for (int run = 0; run < 7; run++) {
                statement.setTimestamp(1, Timestamp.from(Instant.parse("2026-01-12T06:30:00Z")));
                statement.setArray(2, connection.createArrayOf("int8", new Long[] {1L, 2L}));
                statement.setString(3, "ios");
                statement.setDate(4, Date.valueOf("2010-01-01"));
                statement.setBigDecimal(5, new java.math.BigDecimal("0.5"));
                print(statement.executeQuery());
                connection.commit();
            }
        }
    }

    private static void describe(DatabaseMetaData about) throws SQLException {
        print(about.getTables(null, "public", "%", new String[] {"TABLE"}));
        print(about.getColumns(null, "public", "events", "%"));
        print(about.getSchemas());
        print(about.getPrimaryKeys(null, "public", "events"));
        print(about.getImportedKeys(null, "public", "events"));
        print(about.getExportedKeys(null, "public", "events"));
        print(about.getIndexInfo(null, "public", "events", false, true));
        print(about.getProcedures(null, "public", "%"));
        print(about.getFunctions(null, "public", "%"));
        try (ResultSet types = about.getTypeInfo(); ResultSet catalogs = about.getCatalogs()) {
            System.out.println(types.next() && catalogs.next() && !about.getSQLKeywords().isEmpty());
        }
        System.out.println(about.getDefaultTransactionIsolation());
    }

    private static void print(ResultSet rows) throws SQLException {
        try (rows) {
            while (rows.next()) {
                StringJoiner line = new StringJoiner("|");
                for (int column = 1; column <= rows.getMetaData().getColumnCount(); column++) {
                    Object value = rows.getObject(column);
                    if (value instanceof Timestamp) {
                        value = rows.getObject(column, OffsetDateTime.class).toInstant().toEpochMilli();
                    }
                    line.add(String.valueOf(value));
                }
                System.out.println(line);
            }
        }
    }
}
