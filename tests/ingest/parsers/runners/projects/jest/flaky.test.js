jest.retryTimes(2, { logErrorsBeforeRetry: true });
let tries = 0;

test("connects", () => {
  if (++tries < 2) throw new Error("the socket hung up");
});
