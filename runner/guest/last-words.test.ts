import { expect, test } from "vitest";
import { goPanicSiteIn } from "./last-words.ts";

const stackOf = (name: string): string => `goroutine 7 [running]:
panic({0x4a0b20?, 0x52e3d0?})
\t/usr/local/go/src/runtime/panic.go:860 +0x13a
runtime.sigpanic()
\t/usr/local/go/src/runtime/signal_unix.go:931 +0x359
${name}(0xc000012345, {0x0, 0x0})
\t/src/shop/orders.go:41 +0x1d
main.main()
\t/src/shop/main.go:9 +0x25
`;

test("a Go panic's site is its innermost frame outside the runtime", () => {
  const output = `panic: no stock\n\n${stackOf("shop.(*Store).Take")}`;
  expect(goPanicSiteIn(output)).toBe("shop.(*Store).Take (orders.go:41)");
  expect(goPanicSiteIn(output.replaceAll("\n", "\r\n"))).toBe("shop.(*Store).Take (orders.go:41)");
});

test("a panic that a server recovered from is not blamed for its end", () => {
  const recovered = `http: panic serving 10.0.2.2:5000: no stock\n${stackOf("main.handle")}`;
  expect(goPanicSiteIn(`${recovered}cannot reach the database\n`)).toBeUndefined();
  expect(goPanicSiteIn(`${recovered}panic: lost\n\n${stackOf("main.save")}`)).toBe(
    "main.save (orders.go:41)",
  );
});
