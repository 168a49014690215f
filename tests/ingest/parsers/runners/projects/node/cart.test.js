const assert = require("node:assert");
const { describe, it } = require("node:test");

describe("cart", () => {
  it("starts empty", () => {});

  it("adds tax", () => {
    assert.strictEqual(100 + 19, 120);
  });

  it.skip("ships", () => {});
});

it("reads a price", () => {
  throw new Error("the item is missing");
});
