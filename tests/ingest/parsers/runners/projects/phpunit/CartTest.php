<?php

namespace Shop;

use PHPUnit\Framework\TestCase;

class CartTest extends TestCase
{
    public function testStartsEmpty(): void
    {
        $this->assertEmpty([]);
    }

    public function testAddsTax(): void
    {
        $this->assertSame(120, 100 + 19);
    }

    public function testReadsPrice(): void
    {
        throw new \RuntimeException('the item is missing');
    }

    public function testShips(): void
    {
        $this->markTestSkipped('no carrier');
    }

    public function testAssertsNothing(): void
    {
    }
}
