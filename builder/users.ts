// Reads `USER[:GROUP]` against the image's own tables, as Docker does.

import { readTable } from "../client/files/content.ts";
import { type Folder, lookUp, makeFolder, newFile, place } from "../client/files/tree.ts";
import { UnikilnError } from "../core/errors.ts";

const FIRST_USER_ID = 1000;
const MAX_ID = 2 ** 31 - 1;

export interface User {
  uid: number;
  gid: number;
  groups: number[];
  home: string;
}

function rowsOf(root: Folder, path: string): string[][] {
  const rows = readTable(root, path)
    .split("\n")
    .map((line) => line.trim().split(":"));
  return rows.filter((row) => idIn(row[2]) !== undefined);
}

function idIn(text = ""): number | undefined {
  return /^\d+$/.test(text) && Number(text) <= MAX_ID ? Number(text) : undefined;
}

function findRow(rows: string[][], key: string): string[] | undefined {
  return rows.find((row) => (idIn(key) === undefined ? row[0] === key : idIn(row[2]) === idIn(key)));
}

function unknown(what: string, name: string, table: string): UnikilnError {
  return new UnikilnError(
    "invalid_config",
    `The ${what} "${name}" is not in the image's ${table}. Create it there, or give a number.`,
  );
}

export function findUser(root: Folder, spec: string = "0"): User {
  const [name = "", group] = spec.split(":");
  const row = findRow(rowsOf(root, "/etc/passwd"), name);
  const uid = idIn(row?.[2] ?? name);
  if (uid === undefined) throw unknown("user", name, "/etc/passwd");
  const home = row?.[5] || "/";
  const groupRows = rowsOf(root, "/etc/group");
  if (group) {
    const gid = idIn(findRow(groupRows, group)?.[2] ?? group);
    if (gid === undefined) throw unknown("group", group, "/etc/group");
    return { uid, gid, groups: [], home };
  }
  const joined = groupRows.filter((each) => row?.[0] && each[3]?.split(",").includes(row[0]));
  return { uid, gid: idIn(row?.[3]) ?? 0, groups: joined.map((each) => Number(each[2])), home };
}

/** Gives an image with no tables of its own root, nobody, and the user and group that `spec` names. */
export function addUserTables(root: Folder, spec: string = "0"): void {
  const users = [
    "root:x:0:0:root:/root:/bin/sh",
    "nobody:x:65534:65534:nobody:/nonexistent:/usr/sbin/nologin",
  ];
  const groups = ["root:x:0:", "nogroup:x:65534:"];
  const isNew = (lines: string[], key: string): boolean =>
    !findRow(
      lines.map((line) => line.split(":")),
      key,
    );
  const nameFor = (key: string): string => (idIn(key) === undefined ? key : "app");

  const [user = "", group] = spec.split(":");
  const uid = idIn(user) ?? FIRST_USER_ID;
  const addsUser = isNew(users, user) && !lookUp(root, "/etc/passwd");
  const groupKey = group ?? (addsUser ? user : "0");
  if (isNew(groups, groupKey)) groups.push(`${nameFor(groupKey)}:x:${idIn(groupKey) ?? uid}:`);
  if (addsUser) {
    const gid = Number(
      findRow(
        groups.map((line) => line.split(":")),
        groupKey,
      )?.[2],
    );
    const home = `/home/${nameFor(user)}`;
    users.push(`${nameFor(user)}:x:${uid}:${gid}::${home}:/bin/sh`);
    Object.assign(makeFolder(root, home), { uid, gid });
  }
  for (const [path, lines] of Object.entries({ "/etc/passwd": users, "/etc/group": groups })) {
    if (!lookUp(root, path)) place(root, path, newFile(Buffer.from(`${lines.join("\n")}\n`)));
  }
}
