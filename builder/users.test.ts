import { join } from "node:path";
import { expect, test } from "vitest";
import { runImage } from "../runner/index.ts";
import { buildImage } from "./index.ts";
import { scratch } from "./test/fixtures.ts";

test.each(["unikernel", "linux"])(
  "the program runs as its user, in all of its groups, on %s",
  async (target) => {
    const etc = join(
      scratch({ "etc/passwd": "web:x:101:102::/srv:/bin/sh\n", "etc/group": "web:x:102:\nadm:x:4:web\n" }),
      "etc",
    );
    const { path } = await buildImage({
      input: { path: "/usr/bin/id" },
      files: [{ host: etc, guest: "/etc" }],
      settings: { user: "web", args: ["-G"] },
      output: join(scratch(), "image"),
    });
    expect((await runImage({ image: path, target, timeoutSeconds: 60 })).console).toMatch(/^102 4$/m);
  },
);
