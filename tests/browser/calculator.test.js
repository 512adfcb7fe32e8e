import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join, resolve } from "node:path";
import { test } from "node:test";
import { assertAccessible, folder, isFirefox, open, run, start } from "./support.js";

const demo = await start("demo");
const examples = join(import.meta.dirname, "../../examples/pbc");
run(`train ${examples}/pbc.csv --config ${examples}/pbc-routine.toml --trees 40 --out routine.rf`);
writeFileSync(join(folder, "routine.fhir.toml"), readFileSync(`${examples}/pbc-routine.fhir.toml`));

async function withExample(width) {
  const opened = await open(demo, width);
  await opened.page.getByRole("button", { name: "Example patient" }).click();
  await opened.page.locator("#in-words").waitFor();
  return opened;
}

const bilirubin = (page) => page.getByRole("textbox", { name: "Total bilirubin" });

test("it shows the API's risk, marks it exploratory, and keeps values out of URLs and storage", async () => {
  const { page, requests, faults } = await withExample();
  const sent = await page.evaluate(() => window.sent[0]);
  const body = JSON.stringify({ patient: sent.patient, times: [1826] });
  const answer = await fetch(`${demo}/v1/models/pbc/predict`, {
    method: "POST",
    body,
    headers: { "content-type": "application/json" },
  });
  const risk = Math.round(100 * (1 - (await answer.json()).curve.survival[0]));
  assert.match(await page.locator("#in-words").innerText(), new RegExp(`about ${risk} in 100 .* 5 years`));
  assert.equal(sent.exploratory, true);
  assert.ok(requests.every((request) => request.url().startsWith(demo) && !/[?#]/.test(request.url())));
  assert.deepEqual(await page.evaluate(() => [localStorage.length, sessionStorage.length, document.cookie]), [
    0,
    0,
    "",
  ]);
  assert.deepEqual(faults, []);
});

test("no result is shown beside changed or invalid input, and a decimal comma works", async () => {
  const { page } = await withExample();
  const first = await page.locator("#in-words").innerText();
  let release;
  const held = new Promise((resolve) => (release = resolve));
  await page.route("**/explain", (route) => held.then(() => route.continue()).catch(() => {}));
  const explaining = page.waitForRequest("**/explain");
  await bilirubin(page).fill("9");
  assert.equal(await page.locator("#results").innerText(), "");
  await explaining;
  await bilirubin(page).fill("900");
  release();
  await page.locator(".field", { hasText: "outside the limits" }).waitFor();
  assert.equal(await bilirubin(page).getAttribute("aria-invalid"), "true");
  assert.doesNotMatch((await page.locator("#results").innerText()) + (await page.locator("#status").innerText()), /%/);
  await assertAccessible(page);
  await bilirubin(page).fill("3,2");
  assert.equal(await page.locator("#in-words").innerText(), first);
});

test("too little input asks for what would help most", async () => {
  const { page } = await open(demo);
  await page.getByRole("textbox", { name: "Age" }).fill("50");
  await page.locator("#results").getByRole("button", { name: "Total bilirubin" }).click();
  assert.ok(await bilirubin(page).evaluate((input) => input === document.activeElement));
});

test("what-if and the choice of horizon work by keyboard, at desktop and phone widths", async () => {
  for (const width of [1280, 360]) {
    const { page } = await withExample(width);
    await page.getByRole("button", { name: "Pin to compare" }).press("Enter");
    await bilirubin(page).fill("1");
    assert.match(await page.locator("#what-if").innerText(), /from 3.2 mg\/dL to 1 mg\/dL: −.*association/);
    assert.equal(await page.locator(".curve").count(), 3);
    await page.getByRole("radio", { checked: true }).press("ArrowRight");
    await page.locator("#in-words", { hasText: "10 years" }).waitFor();
    assert.equal(await page.evaluate(() => document.activeElement.id), "horizon-2");
    await assertAccessible(page);
  }
});

test("a comparison prints on one page", { skip: isFirefox && "only Chromium prints to a file" }, async () => {
  const { page } = await withExample();
  await page.getByRole("button", { name: "Pin to compare" }).click();
  for (const box of (await page.locator("#fields input").all()).slice(0, 8)) await box.fill("");
  await bilirubin(page).fill("35");
  await page.getByRole("textbox", { name: "Age" }).fill("85");
  await page.getByRole("textbox", { name: "albumin" }).fill("3");
  await page.locator("#what-if", { hasText: "points of risk" }).waitFor();
  for (const format of ["A4", "Letter"]) {
    assert.equal((await page.pdf({ format })).toString("latin1").match(/\/Type\s*\/Page\b/g).length, 1);
  }
});

test("499 fields, markup in labels, a key and a path prefix", async () => {
  let state = 1;
  const random = () => (state = (state * 48271) % 2147483647) % 100;
  const names = Array.from({ length: 499 }, (_, field) => `x${field}`);
  const rows = Array.from({ length: 400 }, () => [1 + random(), random() % 2, ...names.map(random)]);
  writeFileSync(join(folder, "wide.csv"), [["time", "status", ...names], ...rows].join("\n"));
  const markup = "<img src=x onerror=alert(1)>";
  writeFileSync(join(folder, "wide.toml"), `title = "${markup}"\n[fields.x7]\nlabel = "${markup}"`);
  run("train wide.csv --time time --event status --config wide.toml --out wide.rf");
  const key = run("keys add ward --api-keys keys");
  const { page, faults } = await open(
    `${await start("serve wide.rf --audit off --api-keys keys --path-prefix /a/b")}/a/b`,
  );
  await page.getByLabel("API key").fill("wrong");
  await page.keyboard.press("Enter");
  await page.getByText("not accepted").waitFor();
  await assertAccessible(page);
  await page.getByLabel("API key").fill(key);
  await page.keyboard.press("Enter");
  await page.getByText("Paste many values").click();
  const paste = async (text) => {
    await page.locator("#pasted").fill(text);
    await page.getByRole("button", { name: "Fill in the form" }).click();
  };
  const columns = (start, end, separator) =>
    [names, rows[0].slice(2)].map((row) => row.slice(start, end).join(separator)).join("\n");
  const progress = () => page.locator("progress").evaluate((bar) => bar.position);
  await paste(columns(0, 4, "\t"));
  const atFirst = await progress();
  await paste(columns(4, 30, ","));
  assert.ok((await progress()) > 2 * atFirst);
  assert.match(await page.locator("#progress").innerText(), /at least \d+ more values/);
  await paste(columns(30, 499, ";"));
  await paste("x1,x2\n5");
  assert.match(await page.locator("#paste-note").innerText(), /Nothing was changed/);
  await page.getByText("Nothing: every field is filled in").waitFor();
  assert.match(await page.locator("#in-words").innerText(), /by \d+ on the scale of “time”/);
  assert.equal(await page.locator("#subtitle").innerText(), "Outcome: status = 1");
  assert.equal(await page.locator(".field:visible").count(), 20);
  await page.getByLabel("Find a field").fill("onerror");
  assert.equal(await page.locator(".field:visible label").innerText(), markup);
  assert.equal(await page.locator("h1").innerText(), markup);
  assert.equal(await page.locator("img").count(), 0);
  await assertAccessible(page);
  await page.getByRole("button", { name: "Clear" }).click();
  assert.equal((await page.locator("#pasted").inputValue()) + (await page.locator("#paste-note").innerText()), "");
  assert.deepEqual(faults, []);
});

test("a competing event, an interval and a later start show in the figures, the words and the curve", async () => {
  const { page } = await open(demo);
  await page.getByRole("button", { name: "Example patient" }).waitFor();
  await page.locator("#model").selectOption("rotterdam");
  await page.getByText("Competing event: Death").waitFor();
  await page.getByRole("button", { name: "Example patient" }).click();
  await page.getByLabel("Free of any event until").fill("800");
  const words = await page.locator("#in-words", { hasText: "between 2.2 years and 5 years" }).innerText();
  const { patient } = await page.evaluate(() => window.sent.at(-1));
  const answer = await page.request.post(`${demo}/v1/models/rotterdam/predict`, {
    data: { patient, from: 800, times: [1826], interval: true },
  });
  const { curve } = await answer.json();
  const inHundred = (name) => Math.round(100 * curve[name][0]);
  assert.deepEqual(
    [...words.matchAll(/(\d+) in 100/g)].map((found) => Number(found[1])),
    ["risk", "competing_risk", "survival"].map(inHundred),
  );
  assert.equal(
    await page.locator(".horizons label:has(:checked) .range").innerText(),
    `${inHundred("risk_low")}% to ${inHundred("risk_high")}%`,
  );
  assert.equal(await page.locator("path.band, path.competing, path.neither").count(), 3);
  await assertAccessible(page);
  await page.getByLabel("Free of any event until").fill("99999");
  await page.locator("#from-note", { hasText: "outside the supported range" }).waitFor();
});

test("a revoked key leaves the typing and the patient alone, and a replaced model is noticed without an edit", async () => {
  const example = resolve("examples/pbc");
  const train = (seed) =>
    run(`train ${example}/pbc.csv --config ${example}/pbc.toml --trees 40 --seed ${seed} --out liver.rf`);
  train(1);
  const [first, second] = ["first", "second"].map((name) => run(`keys add ${name} --api-keys two-keys`));
  const { page } = await open(await start("serve liver.rf --audit off --api-keys two-keys"));
  const unlock = async (key) => {
    await page.getByLabel("API key").fill(key);
    await page.keyboard.press("Enter");
  };
  await unlock(first);
  await page.getByRole("button", { name: "Example patient" }).click();
  const keys = join(folder, "two-keys");
  writeFileSync(keys, readFileSync(keys, "utf8").replace(/^first.*\n/m, ""));
  const deadline = Date.now() + 60_000;
  while (!(await page.getByText("Your access has ended").count())) {
    assert.ok(Date.now() < deadline);
    await bilirubin(page).fill("1");
    await page.locator("#results .card").first().waitFor({ state: "attached" });
  }
  await page.keyboard.type("4.5");
  assert.deepEqual([await bilirubin(page).inputValue(), await page.getByLabel("API key").inputValue()], ["14.5", ""]);
  await unlock(second);
  await page.locator("#in-words").waitFor();
  train(2);
  await page.getByRole("button", { name: "Load the new model" }).waitFor();
  assert.doesNotMatch(await page.locator("#results").innerText(), /%/);
});

test("a hung server ends in a message, and neither the focus nor the patient is lost", async () => {
  const { page } = await withExample();
  await page.locator("#model").press("ArrowDown");
  await page.getByRole("button", { name: "Stay" }).click();
  assert.deepEqual([await page.locator("#model").inputValue(), await bilirubin(page).inputValue()], ["pbc", "3.2"]);
  await bilirubin(page).fill("900");
  await page.locator(".field", { hasText: "outside the limits" }).waitFor();
  await page.route("**/predict", () => {});
  await bilirubin(page).fill("9");
  assert.equal(await page.locator(".field", { hasText: "outside the limits" }).count(), 0);
  await page.getByRole("button", { name: "Try again" }).press("Enter");
  assert.equal(await page.evaluate(() => document.activeElement.id), "outcome");
});

test("on a small phone, Details leads to the risks, and nothing overprints or is cut", async () => {
  const { page } = await withExample(320);
  await page.getByRole("button", { name: "Details" }).click();
  assert.ok((await page.locator(".horizons").boundingBox()).y > 0);
  const boxes = await page.locator(".tick").evaluateAll((ticks) => ticks.map((tick) => tick.getBoundingClientRect()));
  assert.ok(boxes.length >= 6 && boxes.slice(2).every((box, at) => box.left > boxes[at].right));
  assert.match(await page.locator("#fields").innerText(), /10³\/µL[^]*µg\/day|µg\/day[^]*10³\/µL/);
  await page.getByRole("button", { name: "Pin to compare" }).click();
  await bilirubin(page).fill("3,20");
  assert.match(await page.locator("#what-if").innerText(), /^Pinned. Change a value/);
});

test("a card's link opens the calculator with its values, inside a page that may embed it and no other", async () => {
  let link = "";
  const ehr = createServer((_, answer) =>
    answer.setHeader("content-type", "text/html").end(`<iframe src="${link}"></iframe>`),
  );
  await new Promise((listening) => ehr.listen(0, "127.0.0.1", listening).unref());
  const origin = `http://127.0.0.1:${ehr.address().port}`;
  const url = await start(`serve routine.rf --audit sqlite://cards.db --frame-ancestor ${origin}`);
  const today = new Date().toISOString().slice(0, 10);
  const body = readFileSync(`${examples}/hook-request.json`, "utf8").replace(/"2026-[^"]*"/g, `"${today}"`);
  const answer = await fetch(`${url}/cds-services/routine`, {
    method: "POST",
    body,
    headers: { "content-type": "application/json" },
  });
  link = (await answer.json()).cards[0].links[0].url;
  const frame = (await open(origin)).page.frameLocator("iframe");
  await frame.locator("#in-words").waitFor();
  // The chart has 54.7 µmol/L.
  assert.equal(await bilirubin(frame).inputValue(), "3.2");
  assert.match((await fetch(demo)).headers.get("content-security-policy"), /frame-ancestors 'none'/);
});

test("the API's page has a title, predict first, and an example that works once a key is given", async () => {
  const key = run("keys add reader --api-keys docs-keys").split("\n")[0];
  const url = await start("serve routine.rf --audit off --api-keys docs-keys");
  assert.doesNotMatch(await (await fetch(`${url}/openapi.yaml`)).text(), /routine|albumin/);
  const { page, requests } = await open(`${url}/docs`);
  await page.getByRole("button", { name: "Authorize" }).first().click();
  await page.getByRole("textbox").pressSequentially(key);
  await page.getByRole("button", { name: "Apply credentials" }).click();
  await page.getByRole("button", { name: "Close" }).click();
  await page.getByText("Authorize with a key").waitFor({ state: "detached" });
  await page.locator(".opblock-summary-path").first().click();
  await page.getByRole("button", { name: "Try it out" }).click();
  await page.getByRole("button", { name: "Execute" }).click();
  await page.locator(".live-responses-table").getByText("relative_risk").waitFor();
  assert.equal(await page.title(), "riskforest API");
  assert.ok(requests.every((request) => request.url().startsWith(url) || request.url().startsWith("data:")));
});
