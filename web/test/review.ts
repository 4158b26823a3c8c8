import { join } from "node:path";
import axe from "axe-core";
import type { Page } from "playwright-core";
import { expect } from "vitest";
import { WAIT_MS } from "./browser.ts";

interface View {
  name: string;
  colorScheme: "light" | "dark";
  width: number;
}

const TWO_VIEWS: View[] = [
  { name: "phone-dark", colorScheme: "dark", width: 360 },
  { name: "desktop-light", colorScheme: "light", width: 1200 },
];

export const EVERY_VIEW: View[] = [390, 1920, 1280].flatMap((width) =>
  (["dark", "light"] as const).map((colorScheme) => ({
    name: `${width}-${colorScheme}`,
    colorScheme,
    width,
  })),
);

async function violations(page: Page) {
  const results = await page.evaluate<axe.AxeResults>('axe.run({ resultTypes: ["violations"] })');
  return results.violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`));
}

/** The table of every sample has a column for each metric, and is meant to scroll. */
function cutOffTables(page: Page) {
  return page
    .locator('section[tabindex]:not([aria-label="Samples"]):has(> table)')
    .evaluateAll((boxes) =>
      boxes.filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => box.ariaLabel),
    );
}

/**
 * Checks the page as it stands, in each view: nothing overflows, no table is cut off, and axe finds no fault.
 * If $UNIKILN_SCREENSHOTS names a folder, a picture of each view is left there.
 */
export async function review(page: Page, state: string, views = TWO_VIEWS) {
  await page.evaluate(axe.source);
  for (const { name, colorScheme, width } of views) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    const contentWidth = () => page.evaluate(() => document.documentElement.scrollWidth);
    await expect.poll(contentWidth, { timeout: WAIT_MS, message: `${state} on ${name}` }).toBe(width);
    const folder = process.env.UNIKILN_SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${state}.${name}.png`), fullPage: true });
    expect(await cutOffTables(page), `${state} on ${name}`).toEqual([]);
    expect(await violations(page), `${state} on ${name}`).toEqual([]);
  }
}

/** Checks that Tab reaches every control that can be seen, and that each shows when it has the focus. */
export async function tabThrough(page: Page, state: string) {
  const unreached = await page.evaluateHandle(() => {
    const all = document.querySelectorAll<HTMLElement>(
      "a, button, input, select, textarea, summary, [tabindex='0']",
    );
    // The arrow keys move among radio buttons.
    const stops = [...all].filter(
      (it) => it.checkVisibility() && !it.matches(":disabled, label + label > [type=radio]"),
    );
    const left = new Set(stops);
    addEventListener("focusin", ({ target }) => {
      const control = target as HTMLElement;
      const frames = [control, control.closest("label") ?? control];
      if (frames.some((it) => getComputedStyle(it).outlineStyle !== "none")) left.delete(control);
    });
    return left;
  });
  // The focus may start anywhere, and passes through the browser's own controls.
  const presses = (await unreached.evaluate(({ size }) => size)) + 2;
  for (let press = 0; press < presses; press++) await page.keyboard.press("Tab");
  expect(await unreached.evaluate((left) => [...left].map((it) => it.outerHTML)), state).toEqual([]);
}
