describe("cart", () => {
  test("starts empty", () => {});
  describe("total", () => {
    test("adds tax", () => {
      expect(100 + 19).toBe(120);
    });
    test("rounds down", () => {});
  });
  test.each(["price", "weight"])("reads a %s", () => {
    throw new TypeError("the item is missing");
  });
  test.skip("ships abroad", () => {});
  test.todo("takes coupons");
});
