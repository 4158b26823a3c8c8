import { expect, test } from "vitest";
import { loadDemangler } from "./demangle.ts";

test.each([
  ["_ZN4core3fmt9Formatter3pad17h1234567890abcdefE", "core::fmt::Formatter::pad"],
  ["_ZN33_$LT$Test$u20$as$u20$foo..Bar$GT$3bar17h930b740aa94f1d3aE", "<Test as foo::Bar>::bar"],
  ["_RNvCs15kBYyAo9fc_7mycrate7example", "mycrate::example"],
  ["_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector<int, std::allocator<int> >::push_back(int const&)"],
  ["_ZN2v88internal4HeapC2Ev", "v8::internal::Heap::Heap()"],
  ...["f", "_start", "net/http.(*conn).serve", "_ZN999"].map((name) => [name, name]),
])("%s is %s", async (symbol, name) => {
  expect((await loadDemangler())(symbol)).toBe(name);
});
