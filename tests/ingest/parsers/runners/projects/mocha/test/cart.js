const assert = require("node:assert");

describe("cart", () => {
  it("starts empty", () => {});
  describe("total", () => {
    it("adds tax", () => {
      assert.strictEqual(100 + 19, 120);
    });
    it("rounds down", (done) => setTimeout(done, 60));
  });
  it("reads a price", () => undefined.price);
  it("ships abroad");
});

describe("warehouse", () => {
  before(() => {
    throw new Error("the warehouse is not configured");
  });
  it("has stock", () => {});
});
