describe("cart", () => {
  it("adds tax", () => {
    throw new Error("got 119");
  });
  it("adds tax", () => {});
  it("starts empty", () => {
    throw new Error("got 1 item");
  });
});
