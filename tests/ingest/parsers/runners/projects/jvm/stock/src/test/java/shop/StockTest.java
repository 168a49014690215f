package shop;

import org.junit.Test;

public class StockTest {
    private static int tries = 0;

    @Test
    public void connects() {
        if (++tries < 2) throw new IllegalStateException("the socket hung up");
    }

    @Test
    public void counts() {
        org.junit.Assert.assertEquals(3, 4);
    }
}
