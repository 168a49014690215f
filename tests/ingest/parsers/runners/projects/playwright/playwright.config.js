module.exports = { retries: 1, projects: [{ name: "chromium" }] };
