/** Folded stacks as a flame graph, callers above. It is plain elements, so names stay text and frames take the keyboard. */
import { type ReactNode, useMemo, useState } from "react";
import { formatShare, KERNEL_FRAME, type Profile } from "../../core/profile.ts";
import styles from "./flame-graph.module.css";

interface Frame {
  name: string;
  count: number;
  callees: Map<string, Frame>;
}

/** A narrower frame is left as a gap until its caller is chosen. */
const LEAST_SHARE = 0.004;

function treeOf(stacks: Profile["stacks"]): Frame {
  const root: Frame = { name: "all", count: 0, callees: new Map() };
  for (const { stack, count } of stacks) {
    let frame = root;
    root.count += count;
    for (const name of stack.split(";")) {
      const callee = frame.callees.get(name) ?? { name, count: 0, callees: new Map() };
      frame.callees.set(name, callee);
      callee.count += count;
      frame = callee;
    }
  }
  return root;
}

interface Props {
  frame: Frame;
  /** The samples of the whole graph, and of the part shown. */
  total: number;
  shown: number;
  onChoose: (frame: Frame) => void;
}

function Branch(props: Props): ReactNode {
  const { frame, total, shown, onChoose } = props;
  const label = `${frame.name} (${formatShare(frame.count / total)})`;
  const callees = [...frame.callees.values()].filter(({ count }) => count / shown >= LEAST_SHARE);
  return (
    <>
      <button
        type="button"
        className={styles.frame}
        data-kernel={frame.name.startsWith(KERNEL_FRAME)}
        title={label}
        onClick={() => onChoose(frame)}
      >
        {label}
      </button>
      <div className={styles.callees}>
        {callees
          .sort((a, b) => b.count - a.count)
          .map((callee) => (
            <div key={callee.name} style={{ width: `${(callee.count / frame.count) * 100}%` }}>
              <Branch {...props} frame={callee} />
            </div>
          ))}
      </div>
    </>
  );
}

export function FlameGraph({ stacks }: Pick<Profile, "stacks">): ReactNode {
  const root = useMemo(() => treeOf(stacks), [stacks]);
  const [chosen, setChosen] = useState<Frame>();
  const top = chosen ?? root;
  return (
    <section aria-label="Flame graph" className="stack tight">
      <p className="muted small">
        Width is time, and the kernel's work is orange. Choose a frame to widen it, and the top one to go
        back.
      </p>
      <div>
        <Branch
          frame={top}
          total={root.count}
          shown={top.count}
          onChoose={(frame) => setChosen(frame === top ? undefined : frame)}
        />
      </div>
    </section>
  );
}
