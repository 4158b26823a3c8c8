import { join } from "node:path";
import axe from "axe-core";
import type { Page } from "playwright-core";
import { expect } from "vitest";
import { WAIT_MS } from "./browser.ts";

const VIEWS = [
  { name: "phone-dark", colorScheme: "dark", width: 360 },
  { name: "desktop-light", colorScheme: "light", width: 1200 },
] as const;

async function violations(page: Page) {
  const results = await page.evaluate<axe.AxeResults>('axe.run({ resultTypes: ["violations"] })');
  return results.violations.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}`));
}

/**
 * Checks the page as it stands, in both themes and at both widths: nothing overflows, and axe finds no fault.
 * If $UNIKILN_SCREENSHOTS names a folder, a picture of each view is left there.
 */
export async function review(page: Page, state: string) {
  await page.evaluate(axe.source);
  for (const { name, colorScheme, width } of VIEWS) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    const contentWidth = () => page.evaluate(() => document.documentElement.scrollWidth);
    await expect.poll(contentWidth, { timeout: WAIT_MS, message: `${state} on ${name}` }).toBe(width);
    const folder = process.env.UNIKILN_SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${state}.${name}.png`), fullPage: true });
    expect(await violations(page), `${state} on ${name}`).toEqual([]);
  }
}
