// Linux shows that the checks are right, and a race needs many boots to show itself.

import { testStress } from "./stress.ts";

for (const cpus of [2, 4]) {
  testStress("linux", cpus);
  for (let boot = 0; boot < 5; boot++) testStress("unikernel", cpus);
}
