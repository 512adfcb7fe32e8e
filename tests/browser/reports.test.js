import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { assertAccessible, folder, isFirefox, open, run } from "./support.js";

let state = 1;
const random = () => (state = (state * 48271) % 2147483647) / 2147483647;
const NAMES = [
  "血清総ビリルビン値の初回測定結果（入院時）",
  "MAXIMUM_WORKLOAD_WHEN_WALKING_ON_THE_WARD",
  ...Array.from({ length: 17 }, (_, at) => `echocardiography_left_ventricular_segment_${at}`),
  ...Array.from({ length: 40 }, (_, at) => `lab${at}`),
];

function cohort(file, rows) {
  const row = () => {
    const [values, centre] = [NAMES.map(random), Math.floor(random() * 30)];
    const hazard = Math.exp(values.slice(0, 19).reduce((sum, value) => sum + value - 0.5, centre % 3));
    const outcome = [((-2000 * Math.log(random())) / hazard).toFixed(1), +(random() < 0.8)];
    return [...outcome, `University Hospital of District ${centre}`, ...values.map((value) => value.toFixed(3))];
  };
  writeFileSync(
    join(folder, file),
    [["time", "status", "centre", ...NAMES], ...Array.from({ length: rows }, row)].join("\n"),
  );
}

cohort("wide.csv", 1500);
cohort("tiny.csv", 25);
const OUTCOME = "--time time --event status";
const REPORTS = {
  model: `train wide.csv ${OUTCOME} --time-unit days --trees 60 --holdout 0.3 --times 1,50,100,200,400,800,1200 --by centre --out m.rf`,
  tiny: `train tiny.csv ${OUTCOME} --only lab1,lab2,lab3,lab4 --trees 60 --out tiny.rf`,
  select: `select wide.csv ${OUTCOME} --trees 20 --times 123 --out s.rf`,
  compare: `compare wide.csv ${OUTCOME} --trees 20`,
  cox: `cox wide.csv ${OUTCOME}`,
  threshold: "threshold m.rf wide.csv --field MAXIMUM_WORKLOAD_WHEN_WALKING_ON_THE_WARD --bootstrap 20",
  distill: "distill m.rf wide.csv",
};
Object.entries(REPORTS).forEach(([name, line]) => run(`${line} --report ${name}.html`));
const report = async (name, width) => (await open(`file://${folder}/${name}.html`, width)).page;
const textOf = async (name) => (await report(name)).locator("main").innerText();

/** What is wrong with the drawings' texts: cut off, overprinted, too small, or a shortened label that reads like another. */
function faultsOfDrawings(leastPixels) {
  return [...document.querySelectorAll("svg[role=img]")].flatMap((drawing) => {
    const frame = drawing.getBoundingClientRect();
    const texts = [...drawing.querySelectorAll("text")].filter((text) => text.firstChild);
    const seen = texts.map((text) => ({
      shown: text.firstChild.textContent,
      whole: text.querySelector("title")?.textContent,
      box: text.getBoundingClientRect(),
      isSlanted: /rotate\(-[35]/.test(text.getAttribute("transform")),
    }));
    const overlaps = (a, b) =>
      a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 5 && b.top < a.bottom - 5;
    const faults = seen.flatMap((own, at) => [
      (own.box.left < frame.left - 2 || own.box.right > frame.right + 2 || own.box.bottom > frame.bottom + 2) &&
        `cut: ${own.shown}`,
      seen.slice(at + 1).some((other) => !own.isSlanted && !other.isSlanted && overlaps(own.box, other.box)) &&
        `overprinted: ${own.shown}`,
      seen.some((other) => other.shown === own.shown && other.whole !== own.whole) && `alike: ${own.shown}`,
    ]);
    const pixels = (12 * frame.width) / drawing.viewBox.baseVal.width;
    return [...faults, pixels < leastPixels && `${pixels} px`]
      .filter(Boolean)
      .map((fault) => `${drawing.ariaLabel}: ${fault}`);
  });
}

for (const name of Object.keys(REPORTS)) {
  test(`${name}: every label is whole, apart and legible, and the page does not scroll sideways`, async () => {
    for (const width of [1280, 360]) {
      const page = await report(name, width);
      assert.deepEqual(await page.evaluate(faultsOfDrawings, 10), []);
      await assertAccessible(page);
      assert.doesNotMatch(await page.locator("main").innerText(), /(^|\s)1 (days|years|rows|events|patients|terms)\b/);
    }
  });

  test(
    `${name}: print has 7.5 pt in its plots, and strands no heading`,
    { skip: isFirefox && "only Chromium prints to a file" },
    async () => {
      // An A4 page is this many pixels wide between its margins, and 7.5 pt are 10 px.
      const page = await report(name, 680);
      await page.emulateMedia({ media: "print" });
      assert.deepEqual(await page.evaluate(faultsOfDrawings, 10), []);
      const pages = execFileSync("pdftotext", ["-layout", "-", "-"], {
        input: await page.pdf({ format: "A4" }),
        encoding: "utf8",
      });
      const openings = await page.locator("h2, h3, h2 + .method:not(:last-child)").allInnerTexts();
      const lastLines = pages
        .split("\f")
        .map((text) => text.trim().split("\n").at(-1).trim())
        .filter((line) => line.length > 4);
      const inDrawings = await page.locator("svg text").allTextContents();
      assert.deepEqual(
        lastLines.filter((line) => openings.some((text) => text.endsWith(line)) && !inDrawings.includes(line)),
        [],
      );
      if (name === "model") assert.equal(pages.match(/^\s*lab\d+\s+-?\d\.\d{3}\s+\d+\.\d\d\s/gm).length, 40);
    },
  );
}

test("what a model's report leaves out is said, and seven horizons have seven colours", async () => {
  const text = await textOf("model");
  for (const said of [
    "25 of the 60 fields",
    "20 of the 60 fields",
    "commonest 12 of 30 levels",
    "other levels",
    "Held out (450)",
  ]) {
    assert.ok(text.includes(said), said);
  }
  const rows = [...text.matchAll(/^centre: .*?\t(\d+)\t/gm)].map((found) => +found[1]);
  assert.equal(
    rows.reduce((sum, count) => sum + count),
    450,
  );
  const keys = (await report("model")).locator(".legend", { hasText: "1200 days" }).first().locator("i");
  assert.equal(new Set(await keys.evaluateAll((all) => all.map((key) => key.style.color))).size, 7);
});

test("a cohort of 25 draws no empty plot", async () => {
  const isEmpty = (drawing) => !drawing.querySelector("circle, rect, svg path[fill=none]");
  const drawings = await (await report("tiny")).locator("svg[role=img]").all();
  assert.ok(drawings.length > 0 && !(await Promise.all(drawings.map((own) => own.evaluate(isEmpty)))).includes(true));
});

test("each analysis opens with its question, its finding and its data, and defines its terms", async () => {
  for (const name of ["compare", "cox", "threshold", "distill"]) {
    assert.match(
      await textOf(name),
      /^.+\n+.+\?\n+.+\d.+\.\n+Cohort\twide.csv: 1500 rows.*\nOutcome\tstatus = 1[^]+\nTerms\n/,
    );
  }
  assert.match(await textOf("cox"), /District 1 against University Hospital of District 0\t[^]+/);
  assert.match(await textOf("select"), /is the smallest whose mean concordance[^]+\n123\t/);
});
