describe("cart", () => {
  test("starts empty", () => {});
  describe("total", () => {
    test("adds tax", () => {
      expect(100 + 19).toBe(120);
    });
    test("rounds down", () => {});
  });
  test("reads a price", () => {
    console.log("FAIL looks like a result, but is only output");
    undefined.price;
  });
  test.skip("ships abroad", () => {});
  test.todo("takes coupons");
});
