package shop;

import org.junit.BeforeClass;
import org.junit.Test;

public class WarehouseTest {
    @BeforeClass
    public static void open() {
        throw new IllegalStateException("the warehouse is not configured");
    }

    @Test
    public void hasStock() {}
}
