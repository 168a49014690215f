let tries = 0;

test("connects", { retry: 2 }, () => {
  if (++tries < 2) throw new Error("the socket hung up");
});
