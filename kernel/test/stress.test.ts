import { testStress } from "./stress.ts";

testStress("unikernel", 2);
testStress("unikernel", 4);
