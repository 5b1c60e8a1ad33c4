import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;

/** A service that forgets to close its statements. docs/java.md finds the line. */
public class Orders {
    static int count(Connection database) throws Exception {
        PreparedStatement query = database.prepareStatement("select count(*) from orders");
        return query.executeQuery().getInt(1);
    }

    public static void main(String[] words) throws Exception {
        Connection database = DriverManager.getConnection("jdbc:sqlite::memory:");
        database.createStatement().execute("create table orders(id)");
        for (int request = 0; request < 60000; request++) {
            count(database);
            Thread.sleep(1);
        }
    }
}
