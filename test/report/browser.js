import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
import { afterAll } from "vitest";

const FLAGS = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
];

const chromiumPath = process.env.PATH.split(delimiter)
  .map((folder) => join(folder, "chromium"))
  .find(existsSync);

/**
 * Returns a function that opens a file in a browser, which the tests of a file share. Beside the page it gives
 * `troubles`, which collects errors, dialogs, and every request but that for the file.
 */
export function sharedBrowser() {
  let browser;
  afterAll(() => browser?.close());
  return async (context, path, options) => {
    if (!chromiumPath && process.env.CI !== "true") context.skip("chromium is not on the path");
    browser ??= await chromium.launch({ executablePath: chromiumPath, args: FLAGS });
    const page = await browser.newPage(options);
    const url = pathToFileURL(path).href;
    const troubles = [];
    page.on("pageerror", (error) => troubles.push(error.message));
    page.on("console", (message) => troubles.push(message.text()));
    page.on("dialog", (dialog) => troubles.push(dialog.message()) && dialog.dismiss());
    page.on("request", (request) => request.url() === url || troubles.push(request.url()));
    await page.goto(url);
    return { page, troubles };
  };
}
