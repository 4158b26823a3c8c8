// Each instruction and flag of the stable syntax in Docker's Dockerfile reference, with what the reference says it gives.
// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are a Dockerfile's variables

import { execFileSync } from "node:child_process";
import { gzipSync } from "node:zlib";
import { digestOf, tarOf } from "./containers.ts";

const tar = await tarOf([{ name: "in/f", body: "ok\n" }]);
const compressed = (tool) => execFileSync(tool, ["-c"], { input: tar });

export const CONTEXT = {
  f: "ok\n",
  "with space": "spaced\n",
  "arr[0].txt": "bracket\n",
  "d/a.txt": "a\n",
  "d/b.md": "b\n",
  "d/e/c.txt": "c\n",
  "d/secret.key": "hidden\n",
  "d/public.key": "shown\n",
  ".dockerignore": "# keys\n**/*.key\n!d/public.key\n",
  "a.tar": tar,
  "a.tar.gz": gzipSync(tar),
  "a.tar.xz": compressed("xz"),
  "a.tar.bz2": compressed("bzip2"),
  "a.tar.zst": compressed("zstd"),
};
export const DOWNLOADS = { "/f": "ok\n", "/a.tar.gz": gzipSync(tar) };
export const BUILD_ARGS = { GIVEN: "given", FTP_PROXY: "http://proxy.example" };
export const SECRETS = { token: "s3cret" };

const list = (folder) => `RUN cd ${folder} && echo $(find . -type f | sort) >/out`;
const stat = (...paths) => `RUN echo $(stat -c %a:%u:%g ${paths.join(" ")}) >/out`;
const ACCOUNTS =
  "RUN echo app:x:12:34::/home/app:/bin/sh >>/etc/passwd && printf 'app:x:34:\\nextra:x:56:app\\n' >>/etc/group";

/**
 * A case is its name, its lines, and either the text of /out or a part of the manifest. Lines with no FROM follow
 * `FROM base`. `onbuild` is a base with the trigger `RUN echo triggered >/out`. `commit` is the repository's head.
 */
export const casesFor = ({ base, onbuild, web, git, commit }) => [
  ["comments, case and continuation", "run echo o\\\n# between\n\nk '# kept' >/out", "ok # kept"],
  ["# syntax", `# syntax=docker/dockerfile:1\nFROM ${base}\nCOPY f /out`, "ok"],
  ["# syntax, pinned", `# syntax = docker.io/docker/dockerfile:1.7.0\nFROM ${base}\nCOPY f /out`, "ok"],
  ["# escape", `# escape=\`\nFROM ${base}\nENV A=c:\\dir\nRUN printf %s "$A" \`\n >/out`, "c:\\dir"],
  ["# check", `# check=skip=StageNameCasing;error=true\nFROM ${base} AS Odd\nCOPY f /out`, "ok"],
  [
    "variables' modifiers",
    "ENV S=foobarbaz E=\nENV R=${E:-a}${E-b}${U-c}${S:+d}${E:+e}${E+f},${S#f*b},${S%%b*},${S//ba/fo},\\$S",
    { env: { R: "acdf,arbaz,foo,fooforfoz,$S" } },
  ],
  [".dockerignore", `COPY d /c\n${list("/c")}`, "./a.txt ./b.md ./e/c.txt ./public.key"],

  [
    "FROM an ARG",
    `ARG BASE=${base}\nFROM $BASE\nRUN echo [$BASE] >/out\nARG BASE\nRUN echo $BASE >>/out`,
    `[]\n${base}`,
  ],
  ["FROM a stage", `FROM ${base} AS a\nCOPY f /out\nFROM ${base} AS unused\nRUN false\nFROM a`, "ok"],
  [
    "FROM --platform",
    `FROM --platform=$BUILDPLATFORM ${base}\nARG TARGETOS TARGETARCH TARGETPLATFORM BUILDARCH\nRUN echo $TARGETOS $TARGETARCH $TARGETPLATFORM $BUILDARCH >/out`,
    "linux amd64 linux/amd64 amd64",
  ],
  [
    "a platform ARG as its own default",
    `ARG TARGETPLATFORM=\${TARGETPLATFORM}\nFROM ${base}\nCOPY f /out`,
    "ok",
  ],
  ["TARGETSTAGE", `FROM ${base}\nARG TARGETSTAGE\nRUN echo $TARGETSTAGE >/out`, "default"],

  ["RUN as a list", 'ENV A=1\nRUN ["sh", "-c", "echo $0 >/out", "$A"]', "$A"],
  ["RUN with a here-document", "RUN <<END\necho o >/out\necho k >>/out\nEND", "o\nk"],
  ["a here-document with #!", "RUN <<END\n#!/bin/bash\necho ${BASH_VERSION:+bash} >/out\nEND", "bash"],
  ["several here-documents", "RUN <<A cat >/out && <<-B cat >>/out\none\nA\n\ttwo\n\tB", "one\ntwo"],
  ["a bind mount", "RUN --mount=type=bind,source=f,target=/f cp /f /out && ! touch /f", "ok"],
  [
    "a bind mount at a relative path",
    "WORKDIR /app\nRUN --mount=type=bind,source=f,target=f cat f >/out",
    "ok",
  ],
  [
    "a bind mount that is written to",
    "RUN --mount=target=/c,rw echo no >/c/f\nRUN --mount=dst=/c cp /c/f /out\nRUN test ! -e /c",
    "ok",
  ],
  [
    "a bind mount from a stage",
    `FROM ${base} AS a\nCOPY f /x/f\nFROM ${base}\nRUN --mount=from=a,src=/x,destination=/y cp /y/f /out`,
    "ok",
  ],
  [
    "a cache mount",
    "RUN --mount=type=cache,id=one,target=/a,sharing=locked echo ok >/a/f\nRUN --mount=type=cache,id=one,target=/b,ro cp /b/f /out && ! touch /b/g && test ! -e /a/f",
    "ok",
  ],
  [
    "a cache mount's owner",
    "RUN --mount=type=cache,target=/o,uid=12,gid=34,mode=0750,sharing=private stat -c %a:%u:%g /o >/out",
    "750:12:34",
  ],
  [
    "a cache mount from a stage",
    `FROM ${base} AS a\nCOPY f /x/f\nFROM ${base}\nRUN --mount=type=cache,from=a,source=/x,target=/y cp /y/f /out`,
    "ok",
  ],
  [
    "a tmpfs mount",
    "RUN --mount=type=tmpfs,target=/t,size=1m touch /t/f && stat -f -c '%T %b' /t >/out\nRUN test ! -e /t/f",
    "tmpfs 256",
  ],
  [
    "a secret",
    "RUN --mount=type=secret,id=token,required --mount=type=secret,id=absent cat /run/secrets/* >/out\nRUN test ! -e /run/secrets/token",
    "s3cret",
  ],
  [
    "a secret's path and owner",
    "RUN --mount=type=secret,target=/s/token,uid=12,gid=34,mode=0440 stat -c %a:%u:%g /s/token >/out",
    "440:12:34",
  ],
  [
    "a secret as a variable",
    "RUN --mount=type=secret,id=token,env=T echo $T >/out\nRUN echo [$T] >>/out",
    "s3cret\n[]",
  ],
  [
    "an SSH mount that is optional",
    "RUN --mount=type=ssh,id=a,target=/s,uid=1,gid=1,mode=0600 test -S /s || echo none >/out",
    "none",
  ],
  [
    "RUN --network",
    ["default", "none", "host"]
      .map((mode) => `RUN --network=${mode} wget -qO- http://${web}/f >>/out || echo closed >>/out`)
      .join("\n"),
    "ok\nclosed\nok",
  ],
  [
    "RUN --security=sandbox",
    "RUN --security=sandbox mount -t tmpfs none /tmp || echo refused >/out",
    "refused",
  ],

  ["CMD as a list", 'CMD ["ls"]\nCMD ["echo", "$A"]', { args: ["echo", "$A"] }],
  ["CMD for a shell", "CMD echo $A", { args: ["/bin/sh", "-c", "echo $A"] }],
  ["ENTRYPOINT and CMD", 'ENTRYPOINT ["echo", "a"]\nCMD ["b"]', { args: ["echo", "a", "b"] }],
  ["ENTRYPOINT drops the base's CMD", "ENTRYPOINT echo a", { args: ["/bin/sh", "-c", "echo a"] }],
  ["LABEL and MAINTAINER", 'LABEL "a.b"="c d" e=f \\\n g=h\nMAINTAINER nobody\nCOPY f /out', "ok"],
  ["EXPOSE", "ARG P=81\nEXPOSE $P/tcp 53/udp", { port: 81 }],
  [
    "ENV",
    'ENV A="b c" D=e\\ f G=hello\nENV G=bye H=$G\nENV OLD two words',
    { env: { A: "b c", D: "e f", G: "bye", H: "hello", OLD: "two words" } },
  ],
  [
    "ARG",
    "RUN echo [$GIVEN] >/out\nARG GIVEN=default OTHER=other\nRUN echo $GIVEN $OTHER $FTP_PROXY >>/out\nENV GIVEN=env\nRUN echo $GIVEN >>/out",
    "[]\ngiven other http://proxy.example\nenv",
  ],

  [
    "COPY of several files",
    `COPY f d/*.txt d/?.md arr[[]0].txt /c/\n${list("/c")}`,
    "./a.txt ./arr[0].txt ./b.md ./f",
  ],
  ["COPY as a list", 'WORKDIR /w\nCOPY ["with space", "../out"]', "spaced"],
  [
    "COPY --from",
    `FROM ${base} AS a\nCOPY f /f\nFROM ${base}\nCOPY --from=a /f /1\nCOPY --from=0 /f /2\nRUN cat /1 /2 >/out`,
    "ok\nok",
  ],
  ["COPY --from an image", `COPY --from=${onbuild} /marker /out`, "marker"],
  [
    "COPY --chown",
    `${ACCOUNTS}\nCOPY --chown=app:extra f /1\nCOPY --chown=7 f /2\n${stat("/1", "/2")}`,
    "644:12:56 644:7:7",
  ],
  ["COPY --chmod", `ARG M=440\nCOPY --chmod=$M f /1\n${stat("/1")}`, "440:0:0"],
  [
    "COPY --chmod with letters",
    `COPY --chmod=u=rwX,go= d /1\n${stat("/1/e", "/1/a.txt")}`,
    "700:0:0 600:0:0",
  ],
  ["COPY --link", "COPY --link f /out", "ok"],
  ["COPY --parents", `COPY --parents d/**/c.txt d/./a.txt /c/\n${list("/c")}`, "./a.txt ./d/e/c.txt"],
  ["COPY --exclude", `COPY --exclude=*.md --exclude=*.key d /c\n${list("/c")}`, "./a.txt ./e/c.txt"],
  ["COPY of here-documents", 'ARG A=1\nCOPY <<X <<"Y" /c/\n$A\nX\n$A\nY\nRUN cat /c/X /c/Y >/out', "1\n$A"],

  [
    "ADD of archives",
    `${["", ".gz", ".xz", ".bz2", ".zst"].map((end, index) => `ADD a.tar${end} /c/${index}`).join("\n")}\nRUN echo $(cat /c/*/in/f) >/out`,
    "ok ok ok ok ok",
  ],
  ["ADD --unpack=false", `ADD --unpack=false a.tar.gz /c/\n${list("/c")}`, "./a.tar.gz"],
  [
    "ADD --chown, --chmod, --link and --exclude",
    `ADD --link --chown=1:2 --chmod=700 --exclude=*.md d /c\n${stat("/c/*.*")}`,
    "700:1:2 700:1:2",
  ],
  ["ADD of a URL", `ADD http://${web}/a.tar.gz /c/\n${stat("/c/a.tar.gz")}`, "600:0:0"],
  ["ADD --unpack", `ADD --unpack=true http://${web}/a.tar.gz /c\n${list("/c")}`, "./in/f"],
  ["ADD --checksum", `ADD --checksum=${digestOf("ok\n")} http://${web}/f /out`, "ok"],
  ["ADD of a repository", `ADD --checksum=${commit.slice(0, 7)} ${git}#main /c\n${list("/c")}`, "./f"],
  ["ADD --keep-git-dir", `ADD --keep-git-dir=true ${git} /c\nRUN ls -A /c >/out`, ".git\nf"],

  [
    "VOLUME keeps what is written under it",
    "VOLUME /data\nRUN mkdir -p /data; echo ok >/data/f\nRUN cp /data/f /out",
    "ok",
  ],
  ["VOLUME", 'VOLUME /b /a/\nVOLUME ["/c"]', { volumes: ["/a", "/b", "/c"] }],
  [
    "USER in a step",
    `${ACCOUNTS}\nRUN touch /out && chmod 666 /out\nUSER app\nRUN echo $(id -u) $(id -G) $HOME >/out`,
    "12 34 56 /home/app",
  ],
  ["USER", `${ACCOUNTS}\nUSER app:56`, { uid: 12, gid: 56 }],
  ["WORKDIR", "ENV D=b\nWORKDIR /a\nWORKDIR $D\nWORKDIR c", { workdir: "/a/b/c" }],
  ["ONBUILD of an image", `FROM ${onbuild}`, "triggered"],
  [
    "ONBUILD of a stage",
    `FROM ${base} AS a\nCOPY f /f\nFROM ${base} AS b\nONBUILD COPY --from=a /f /out\nFROM b`,
    "ok",
  ],
  ["STOPSIGNAL by name", "STOPSIGNAL SIGQUIT", { stopSignal: 3 }],
  ["STOPSIGNAL by number", "ARG S=37\nSTOPSIGNAL $S", { stopSignal: 37 }],
  [
    "HEALTHCHECK",
    'HEALTHCHECK --interval=5m --timeout=3s --start-period=1s --start-interval=500ms --retries=7 CMD ["id"]',
    {
      healthCheck: {
        command: ["id"],
        intervalSeconds: 300,
        timeoutSeconds: 3,
        startPeriodSeconds: 1,
        startIntervalSeconds: 0.5,
        retries: 7,
      },
    },
  ],
  [
    "HEALTHCHECK's defaults",
    "HEALTHCHECK CMD id || exit 1",
    { healthCheck: { command: ["/bin/sh", "-c", "id || exit 1"], intervalSeconds: 30, retries: 3 } },
  ],
  [
    "HEALTHCHECK NONE",
    `FROM ${base} AS a\nHEALTHCHECK CMD id\nFROM a\nHEALTHCHECK NONE`,
    { healthCheck: undefined },
  ],
  ["SHELL in a step", 'SHELL ["/bin/bash", "-c"]\nRUN echo ${BASH_VERSION:+bash} >/out', "bash"],
  ["SHELL for CMD", 'SHELL ["/bin/bash", "-ec"]\nCMD id', { args: ["/bin/bash", "-ec", "id"] }],
];
