package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Disabled;
import org.junit.jupiter.api.Test;

class CartTest {
    @Test
    void startsEmpty() {}

    @Test
    void addsTax() {
        assertEquals(120, 100 + 19);
    }

    @Test
    void readsPrice() {
        throw new IllegalStateException("the item is missing");
    }

    @Test
    @Disabled
    void shipsAbroad() {}
}
