// Usage: driver.js chromium|firefox EXECUTABLE
// Drives one headless browser for tests/scenario/browser.py. Each line of input is a request, and
// gets one line of answer.
import { createInterface } from "node:readline";
import playwright from "playwright-core";

const AsyncFunction = (async () => {}).constructor;
const [kind, executablePath] = process.argv.slice(2);
// Playwright's `firefox` is a patched build. An ordinary one is driven by WebDriver BiDi.
const engines = { chromium: playwright.chromium, firefox: playwright._bidiFirefox };
const browser = await engines[kind].launch({
  executablePath,
  firefoxUserPrefs: { "network.dns.disabled": true }, // so that it calls on none of its services
});
let page;
let faults = [];

/** A fresh page, which may load only `url` itself or, if that is served, from its server. */
async function open({ url, options }) {
  await page?.context().close();
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
  context.setDefaultTimeout(90_000);
  const home = new URL(url);
  const isOwn = (to) =>
    home.protocol === "file:" ? to.protocol === "file:" : to.origin === home.origin;
  await context.route(
    (to) => !isOwn(to),
    (route) => {
      faults.push(`outside request: ${route.request().url()}`);
      return route.abort();
    },
  );
  page = await context.newPage();
  page.on("pageerror", (error) => faults.push(`exception: ${error.stack}`));
  page.on("dialog", (dialog) => {
    faults.push(`dialog: ${dialog.message()}`);
    return dialog.dismiss();
  });
  page.on("console", (message) => {
    if (message.type() === "error") faults.push(`console: ${message.text()}`);
  });
  await page.goto(url);
}

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  const answer = {};
  try {
    if (request.url) await open(request);
    else answer.value = await new AsyncFunction("page", "arg", request.code)(page, request.arg);
  } catch (error) {
    answer.error = error.message;
  }
  process.stdout.write(`${JSON.stringify({ ...answer, faults })}\n`);
  faults = [];
}
await browser.close();
