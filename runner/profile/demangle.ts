/**
 * Readable names for the symbols of C++ and Rust (both its legacy and v0 schemes), by the Firefox profiler's demangler.
 * A symbol is a user's text. The demangler is WebAssembly, so one that is crafted can do no more than fail.
 */
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import type { demangle_any } from "gecko-profiler-demangle";

interface Bindings {
  demangle_any: typeof demangle_any;
  __wbg_set_wasm(exports: WebAssembly.Exports): void;
}

/** The package's entry point leaves these steps to a bundler. */
async function load(): Promise<Bindings> {
  const pathOf = (file: string): string =>
    createRequire(import.meta.url).resolve(`gecko-profiler-demangle/${file}`);
  const bindings = await import(pathOf("index_bg.js"));
  const { instance } = await WebAssembly.instantiate(readFileSync(pathOf("index_bg.wasm")), {
    "./index_bg.js": bindings,
  });
  bindings.__wbg_set_wasm(instance.exports);
  (instance.exports.__wbindgen_start as () => void)();
  return bindings;
}

let loaded: Promise<Bindings> | undefined;

/** Gives the function that demangles. A name that is not mangled, or is malformed, stays as it is. */
export async function loadDemangler(): Promise<(name: string) => string> {
  loaded ??= load();
  const { demangle_any } = await loaded;
  return (name) => {
    // It would read a C function called `f` as the type `float`.
    if (!/^_[ZR]/.test(name)) return name;
    try {
      const readable = demangle_any(name);
      // It drops the underscore of a name that it cannot read.
      return readable === name.slice(1) ? name : readable;
    } catch {
      return name;
    }
  };
}
