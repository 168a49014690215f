const { test, expect } = require("@playwright/test");

test("starts empty", () => {});

test.describe("total", () => {
  test("adds tax", () => {
    expect(100 + 19).toBe(120);
  });
});

test("connects", () => {
  if (test.info().retry === 0) throw new Error("the socket hung up");
});

test("reads a price", async () => {
  await test.step("look it up", () => {
    throw new Error("the item is missing");
  });
});

test.skip("ships", () => {});
