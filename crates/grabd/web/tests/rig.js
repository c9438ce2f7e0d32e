// Real nodes on throwaway data, and Chromium. GRABD_BIN and CHROMIUM name the two programs.
// With WEB_FROM_DISK=1 the pages' modules and styles come from this folder, so an edit needs no build.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { chromium } from "playwright-core";

/** @import { AddressInfo } from "node:net" */
/** @import { TestContext } from "node:test" */
/** @import { Browser, BrowserContextOptions, Locator, Page } from "playwright-core" */

export const API_KEY = "test+api/key=0123456789abcdef";
export const READ_KEY = "test-read-key-0123456789abcdef";
/** It is also a path, a query and an escape, for wherever an id goes into an address. */
export const MARKUP = `<img src=x onerror=alert(1)>"'&amp;/?#%2F 抢`;
export const PHONE = { viewport: { width: 360, height: 740 } };
/** Only a test that has already failed waits this long. */
const TIMEOUT_MS = 60_000;

const { GRABD_BIN = "../../../target/debug/grabd", CHROMIUM, WEB_FROM_DISK } = process.env;
const env = {
  GRABD_API_KEY: API_KEY,
  GRABD_READ_KEY: READ_KEY,
  GRABD_JWT_SECRET: "test-jwt-secret-0123456789abcdefghij",
};

/** @type {Browser} */
let browser;
before(async () => {
  assert(CHROMIUM, "Set CHROMIUM to the browser's path, or run scripts/test.d/web.");
  browser = await chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
});
after(() => browser?.close());

/**
 * @param {string} what
 * @param {() => unknown} look
 */
export async function eventually(what, look) {
  for (const end = Date.now() + TIMEOUT_MS; !(await look()); await pause(50)) {
    assert(Date.now() < end, `gave up waiting until ${what}`);
  }
}

export async function freeAddress() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = /** @type {AddressInfo} */ (server.address());
  await once(server.close(), "close");
  return `127.0.0.1:${port}`;
}

/** @param {TestContext} t */
export function scratch(t) {
  const folder = mkdtempSync(join(tmpdir(), "grabd-web-"));
  t.after(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/**
 * Runs a program until the test ends, or until `stop`.
 * @param {TestContext} t
 * @param {string} program
 * @param {string[]} args
 * @param {NodeJS.ProcessEnv} [env]
 */
export function run(t, program, args, env) {
  const child = spawn(program, args, { env });
  const exited = once(child, "exit");
  let log = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (text) => {
      log += text;
    });
  }
  const stop = () => {
    child.kill();
    return exited;
  };
  t.after(stop);
  /** @param {RegExp} pattern */
  const prints = async (pattern) => {
    await eventually(`${program} prints ${pattern}`, () => {
      assert.equal(child.exitCode, null, log);
      return pattern.test(log);
    });
    return log.match(pattern)?.[1] ?? "";
  };
  return { stop, prints, log: () => log };
}

/**
 * @param {TestContext} t
 * @param {string} [config] TOML.
 */
export async function startNode(t, config = "") {
  const folder = scratch(t);
  const file = join(folder, "grabd.toml");
  writeFileSync(file, config);
  const serve = (/** @type {string} */ address) =>
    run(t, GRABD_BIN, ["serve", "--listen", address, "--data", join(folder, "data"), "--config", file], env);
  let server = serve("127.0.0.1:0");
  const url = await server.prints(/listening on (http:\S+)\n/);
  return {
    url,
    stop: () => server.stop(),
    async restart() {
      server = serve(new URL(url).host);
      await server.prints(/listening on/);
    },
    /**
     * @param {string} method
     * @param {string[]} segments Those after /v1/pools.
     * @param {unknown} [body]
     * @param {number} [status] Unless it is given, any success.
     */
    async call(method, segments, body, status) {
      const response = await fetch(`${url}/v1/pools/${segments.map(encodeURIComponent).join("/")}`, {
        method,
        body: JSON.stringify(body),
        headers: { Authorization: `Bearer ${API_KEY}`, Prefer: "no-envelope" },
      });
      const text = await response.text();
      assert(status ? response.status === status : response.ok, text);
      return JSON.parse(text);
    },
  };
}

/**
 * @param {string} worker
 * @param {string} pool
 */
export function token(worker, pool) {
  return execFileSync(GRABD_BIN, ["token", "--worker", worker, "--pool", pool], { env }).toString().trim();
}

/**
 * Opens a page. The test fails if it throws, breaks its policy, shows a dialog or calls another host.
 * @param {TestContext} t
 * @param {string} address
 * @param {BrowserContextOptions} [options]
 */
export async function open(t, address, options = {}) {
  const context = await browser.newContext({ locale: "en-GB", reducedMotion: "reduce", ...options });
  context.setDefaultTimeout(TIMEOUT_MS);
  const page = await context.newPage();
  /** @type {string[]} */
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack ?? error.message));
  page.on("dialog", (dialog) => faults.push(`a script ran: ${dialog.message()}`));
  page.on(
    "console",
    (message) => /Content.Security.Policy|Trusted/.test(message.text()) && faults.push(message.text()),
  );
  page.on(
    "request",
    (request) => request.url().startsWith(new URL(address).origin) || faults.push(request.url()),
  );
  if (WEB_FROM_DISK) {
    await page.route("**/static/**", (route) =>
      route.fulfill({ path: `.${new URL(route.request().url()).pathname}` }),
    );
  }
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(address);
  return page;
}

/**
 * Waits until the text is shown.
 * @param {Page | Locator} within
 * @param {string | RegExp} text
 */
export function sees(within, text) {
  return within.getByText(text).filter({ visible: true }).first().waitFor();
}

/**
 * @param {Page | Locator} within
 * @param {string} name
 */
export function press(within, name) {
  return within.getByRole("button", { name, exact: true }).click();
}

/**
 * Checks that no text became an element, and that nothing sticks out of the screen.
 * @param {Page} page
 */
export async function isTidy(page) {
  assert.equal(await page.locator('img[src="x"]').count(), 0);
  const overflow = await page.evaluate(() =>
    Math.max(
      ...[...document.querySelectorAll("html, main")].map((each) => each.scrollWidth - each.clientWidth),
    ),
  );
  assert.equal(overflow, 0, `${page.url()} scrolls sideways`);
}
