// The program under test, and real Chromium or, with BROWSER=firefox, real Firefox.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after, afterEach } from "node:test";
import axe from "axe-core";
import { chromium, firefox } from "playwright-core";

const binary = resolve(process.env.RISKFOREST ?? "target/release/riskforest");
export const folder = mkdtempSync(join(tmpdir(), "calculator-"));
export const run = (line) =>
  execFileSync(binary, line.split(" "), { cwd: folder, encoding: "utf8", stdio: "pipe" }).trim();
const onPath = (names) =>
  execFileSync("sh", ["-c", `for name in ${names}; do command -v $name && break; done`], { encoding: "utf8" }).trim();
export const isFirefox = process.env.BROWSER === "firefox";
const browser = await (isFirefox
  ? firefox.launch({ channel: "moz-firefox", executablePath: onPath("firefox firefox-esr") })
  : chromium.launch({
      executablePath: process.env.CHROMIUM ?? onPath("chromium"),
      args: ["--disable-background-networking"],
    }));
const servers = [];
afterEach(() => Promise.all(browser.contexts().map((context) => context.close())));
after(async () => {
  servers.forEach((server) => server.kill());
  await browser.close();
  rmSync(folder, { recursive: true });
});

export function start(line) {
  const server = spawn(binary, `${line} --listen 127.0.0.1:0`.split(" "), { cwd: folder });
  servers.push(server);
  return new Promise((found, failed) => {
    server.on("exit", () => failed(new Error(`${line} did not start`)));
    server.stderr.on("data", (text) => {
      const address = /"address":"([^"]+)"/.exec(text);
      if (address) found(`http://${address[1]}`);
    });
  });
}

export async function open(url, width = 1280) {
  const page = await browser.newPage({ viewport: { width, height: 850 } });
  page.setDefaultTimeout(15000);
  const seen = { requests: [], faults: [] };
  page.on("request", (request) => seen.requests.push(request));
  page.on("pageerror", (fault) => seen.faults.push(fault.message));
  page.on("console", (message) => /Content Security Policy/.test(message.text()) && seen.faults.push(message.text()));
  // Firefox does not tell Playwright a request's body, so the page keeps those that it sends.
  await page.addInitScript(() => {
    const send = window.fetch;
    window.sent = [];
    window.fetch = (path, options) => {
      if (/predict$/.test(path)) window.sent.push(JSON.parse(options.body));
      return send(path, options);
    };
  });
  await page.goto(url);
  return { page, ...seen };
}

export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run());
  assert.deepEqual(
    violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`),
    [],
  );
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= window.innerWidth));
}
