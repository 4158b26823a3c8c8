// Most test machines have neither KVM nor Xen. An emulated machine has both, and runs this checkout inside.
// That shows that the drivers and the kernel work there, and says nothing about speed.
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { gunzipSync } from "node:zlib";
import { runChecked, runChild } from "../../../host/child.ts";
import { tscKhz } from "../../../host/cpus.ts";
import { packageRoot } from "../../../host/paths.ts";
import { findTool } from "../../../host/tools.ts";
import { archiveOf } from "../../baseline/initramfs.ts";

const ROOT = join(packageRoot, "dist", "debian", "nested");
const CPU = "max,erms=off,fsrm=off,la57=off";
const LINUX = `mitigations=off loglevel=3 panic=-1 tsc=reliable tsc_early_khz=${tscKhz()} no_timer_check cryptomgr.notests`;
/** In the order in which they load. */
const MODULES =
  "virtio_ring virtio virtio_pci_legacy_dev virtio_pci_modern_dev virtio_pci netfs fscache 9pnet 9pnet_virtio 9p overlay".split(
    " ",
  );

function bootFile(pattern) {
  return join(
    ROOT,
    "boot",
    readdirSync(join(ROOT, "boot")).find((name) => pattern.test(name)),
  );
}

function initramfs() {
  const paths = readdirSync(join(ROOT, "lib", "modules"), { recursive: true, encoding: "utf8" });
  const module = (name) =>
    readFileSync(
      join(
        ROOT,
        "lib",
        "modules",
        paths.find((it) => it.endsWith(`/${name}.ko`)),
      ),
    );
  return archiveOf(
    ["/modules"],
    [
      ["/init", readFileSync(join(import.meta.dirname, "init.sh"))],
      ["/busybox", readFileSync(join(ROOT, "bin", "busybox"))],
      ...MODULES.map((name, index) => [`/modules/${10 + index}.ko`, module(name)]),
    ],
  );
}

function bootFlags(kind, work) {
  const [linux, initrd] = [bootFile(/^vmlinuz-/), join(work, "initramfs")];
  writeFileSync(initrd, initramfs());
  if (kind === "kvm")
    return ["-cpu", CPU, "-kernel", linux, "-initrd", initrd, "-append", `console=ttyS0 ${LINUX}`];
  writeFileSync(join(work, "xen"), gunzipSync(readFileSync(bootFile(/^xen-.*amd64\.gz$/))));
  return [
    [
      "-cpu",
      `${CPU},smap=off,rdtscp=off,xsave=off,avx=off,avx2=off,fma=off,f16c=off,vaes=off,pku=off,mpx=off`,
      "-kernel",
      join(work, "xen"),
    ],
    [
      "-append",
      "console=com1 dom0_mem=1536M,max:1536M loglvl=error spec-ctrl=no xpti=no bootscrub=off noreboot",
    ],
    ["-initrd", `${linux} console=hvc0 ${LINUX},${initrd}`],
  ].flat();
}

/**
 * Runs cases.mjs inside a machine with `kvm` or `xen`, and returns what each case gave. Images are named by their
 * file's name in `folder`.
 */
export async function runNested(kind, folder, cases, timeoutMs) {
  await runChecked([process.execPath, join(packageRoot, "scripts", "setup.mjs"), "nested"]);
  const work = mkdtempSync(join(folder, `${kind}-`));
  writeFileSync(join(work, "cases.json"), JSON.stringify(cases));
  mkdirSync(join(work, "none"));
  const folderOf = (tool) => (findTool(tool) ? dirname(realpathSync(findTool(tool))) : join(work, "none"));
  const shares = {
    root: ROOT,
    unikiln: packageRoot,
    node: dirname(realpathSync(process.execPath)),
    firecracker: folderOf("firecracker"),
    solo5: folderOf("solo5-hvt"),
    images: folder,
    work,
  };
  const command = [
    ["qemu-system-x86_64", "-machine", "q35", "-m", "3G", "-nodefaults", "-no-reboot", "-display", "none"],
    ["-serial", `file:${join(work, "console")}`, ...bootFlags(kind, work)],
    ...Object.entries(shares).map(([tag, path]) => [
      "-virtfs",
      `local,path=${path},mount_tag=${tag},security_model=none,multidevs=remap${tag === "work" ? "" : ",readonly=on"}`,
    ]),
  ].flat();
  const { stderr } = await runChild(command, { timeoutMs });
  const results = join(work, "results.json");
  if (existsSync(results)) return JSON.parse(readFileSync(results, "utf8"));
  throw new Error(
    `The nested machine gave no results.\n${stderr}\n${readFileSync(join(work, "console"), "utf8").slice(-4000)}`,
  );
}
